#include "record/sampling/sampler.h"

#include <algorithm>

#include "base/bytes.h"
#include "base/containers/sorting.h"
#include "inject/spool/clock.h"
#include "record/sampling/process_tree.h"

namespace gpuprof::record::sampling {
namespace {

constexpr Nanos kDrainInterval = std::chrono::milliseconds(20);
/// A window that the target opens is sampled from this much later, at most.
constexpr Nanos kPausedInterval = std::chrono::milliseconds(1);
/// What may wait for the unwinder. Beyond it, samples and switches are dropped and counted.
constexpr size_t kLargestBacklog = size_t{256} << 20;

}  // namespace

Sampler::Sampler(Request request, pid_t pid, std::function<bool()> is_paused)
    : request_(std::move(request)), is_paused_(std::move(is_paused)), events_(request_, pid) {}

void Sampler::start() try {
  events_.set_paused(is_paused_());
  reader_ = std::thread([this] { run_guarded(&Sampler::read_rings); });
  interpreter_ = std::thread([this] { run_guarded(&Sampler::interpret); });
} catch (const std::system_error& error) {
  give_up(error);
}

void Sampler::stop() {
  is_stopping_ = true;
  stop_signal_.writer = File();
  if (reader_.joinable()) reader_.join();
  if (interpreter_.joinable()) interpreter_.join();
}

std::vector<Observations> Sampler::take(int64_t until) {
  const std::lock_guard lock(mutex_);
  const auto later = std::ranges::upper_bound(ready_, until, {}, &Observations::complete_until);
  std::vector<Observations> taken(std::make_move_iterator(ready_.begin()),
                                  std::make_move_iterator(later));
  ready_.erase(ready_.begin(), later);
  return taken;
}

std::string Sampler::failure() {
  const std::lock_guard lock(mutex_);
  return failure_;
}

void Sampler::run_guarded(void (Sampler::*loop)()) {
  try {
    (this->*loop)();
  } catch (const std::exception& error) {
    give_up(error);
  }
}

void Sampler::give_up(const std::exception& error) {
  const std::lock_guard lock(mutex_);
  failure_ = error.what();
  is_stopping_ = true;
  changed_.notify_one();
}

void Sampler::read_rings() {
  std::vector<KernelRecord> records;
  for (int64_t enqueued_at = 0; !is_stopping_;) {
    const bool is_paused = is_paused_();
    events_.set_paused(is_paused);
    events_.wait(is_paused && request_.takes_samples ? kPausedInterval : kDrainInterval,
                 stop_signal_.reader);
    // Whatever led to a record from before now is in some ring by now, so sorting can go this far.
    const int64_t now = spool::read_clock();
    events_.drain(records);
    if (now - enqueued_at >= kDrainInterval.count()) enqueue(records, enqueued_at = now);
  }
  events_.set_paused(true);
  events_.drain(records);
  enqueue(records, kEndOfTime);
}

void Sampler::enqueue(std::vector<KernelRecord>& records, int64_t complete_until) {
  // By CPU: the first that was dropped, and how many.
  std::map<uint32_t, std::pair<int64_t, uint64_t>> dropped;
  const std::lock_guard lock(mutex_);
  for (KernelRecord& record : records) {
    const bool can_drop = record.type == PERF_RECORD_SAMPLE || record.type == PERF_RECORD_SWITCH;
    if (can_drop && unread_size_ > kLargestBacklog) {
      ++dropped.try_emplace(record.cpu, record.time, 0).first->second.second;
      continue;
    }
    unread_size_ += sizeof record + record.body.size();
    unread_.push_back(std::move(record));
  }
  records.clear();
  for (const auto& [cpu, loss] : dropped)
    unread_.push_back(
        {PERF_RECORD_LOST, 0, cpu, 0, 0, loss.first, std::string(bytes_of(loss.second))});
  drained_until_ = complete_until;
  changed_.notify_one();
}

void Sampler::interpret() {
  ProcessTree tree(request_);
  std::vector<KernelRecord> records;
  for (int64_t until = 0; until != kEndOfTime;) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return drained_until_ > until || !failure_.empty(); });
    if (!failure_.empty()) return;
    until = drained_until_;
    std::vector<KernelRecord> fresh = std::exchange(unread_, {});
    unread_size_ = 0;
    lock.unlock();

    std::ranges::move(fresh, std::back_inserter(records));
    sort_by(records, [](const KernelRecord& record) { return record.time; });
    const auto later = std::ranges::upper_bound(records, until, {}, &KernelRecord::time);
    std::for_each(records.begin(), later,
                  [&tree](const KernelRecord& record) { tree.add(record); });
    records.erase(records.begin(), later);

    Observations seen = tree.take();
    seen.complete_until = until;
    lock.lock();
    ready_.push_back(std::move(seen));
  }
}

}  // namespace gpuprof::record::sampling
