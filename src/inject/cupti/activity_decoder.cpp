#include "inject/cupti/activity_decoder.h"

namespace gpuprof::collector {
namespace {

using spool::RecordType;

/// GPU times are interpolated onto the CPU's clock, so they can be slightly off.
constexpr int64_t kClockTolerance = spool::kSecond;

bool is_unfinished(uint64_t start, uint64_t end) { return start == 0 || end < start; }

// Ids wrap at 2^32, and come in no order.
uint64_t widen_near(uint64_t recent, uint32_t correlation) {
  if (correlation == 0) return 0;
  const int64_t step = static_cast<int32_t>(correlation - static_cast<uint32_t>(recent));
  const int64_t nearest = static_cast<int64_t>(recent) + step;
  return nearest > 0 ? nearest : correlation;
}

}  // namespace

ActivityDecoder::ActivityDecoder(const CuptiLibrary& cupti, Process& process)
    : cupti_(cupti),
      process_(process),
      stream_(process.producer(), process.producer().new_stream(), 0),
      runtime_calls_(cupti, CUPTI_CB_DOMAIN_RUNTIME_API, settings().trace_all_calls),
      driver_calls_(cupti, CUPTI_CB_DOMAIN_DRIVER_API, settings().trace_all_calls),
      earliest_(spool::read_clock() - kClockTolerance) {}

void ActivityDecoder::decode_buffer(uint8_t* buffer, size_t size, int64_t clock_offset) {
  clock_offset_ = clock_offset;
  latest_ = spool::read_clock() + kClockTolerance;
  CUpti_Activity* record = nullptr;
  CUptiResult result = CUPTI_SUCCESS;
  while ((result = cupti_.next_record(buffer, size, &record)) == CUPTI_SUCCESS) decode(*record);
  if (result != CUPTI_ERROR_MAX_LIMIT_REACHED) process_.slot().count(spool::kCuptiUnreadable);
  newest_id_ = latest_correlation_;
  kernel_count_ += std::exchange(kernels_in_buffer_, 0);
}

void ActivityDecoder::decode(const CUpti_Activity& record) {
  const std::span records = activity_records();
  const auto known = std::ranges::find(records, record.kind, &ActivityRecord::kind);
  known != records.end() ? known->decode(*this, record) : note_foreign_record();
}

// We decode every kind that we turn on, so this is no loss.
void ActivityDecoder::note_foreign_record() {
  if (std::exchange(has_noted_foreign_record_, true)) return;
  process_.note(spool::NoteRecord::kInfo, "cupti-foreign-records",
                "CUPTI gave kinds of record that gpuprof did not ask for; they were left out");
}

bool ActivityDecoder::read_times(uint64_t start, uint64_t end, Interval& time) {
  if (is_unfinished(start, end)) {
    process_.slot().count(spool::kCuptiUnfinished);
    return false;
  }
  time = {Nanos(start + clock_offset_), Nanos(end + clock_offset_)};
  if (time.start >= Nanos(earliest_) && time.end >= time.start && time.end <= Nanos(latest_))
    return true;
  process_.slot().count(spool::kCuptiOffClock);
  return false;
}

uint64_t ActivityDecoder::widened(uint32_t correlation) const {
  return widen_near(newest_id_, correlation);
}

Correlation ActivityDecoder::widen(uint32_t correlation) {
  const uint64_t wide = widen_near(latest_correlation_, correlation);
  latest_correlation_ = std::max(latest_correlation_, wide);
  return Correlation{wide};
}

bool ActivityDecoder::read_work_times(uint64_t start, uint64_t end, StreamEvent& event) {
  if (set_aside_from_ != 0 && is_unfinished(start, end) &&
      event.correlation >= Correlation{widen_near(latest_correlation_, set_aside_from_)})
      [[unlikely]] {
    ++set_aside_;
    return false;
  }
  return read_times(start, end, event.time);
}

StringId ActivityDecoder::string(std::string_view text) {
  if (text.empty()) return {};
  const auto [entry, is_new] = strings_.try_emplace(std::string(text));
  if (is_new) entry->second = process_.define_string(RecordType::kString, process_.bounded(text));
  return id_at<StringId>(entry->second);
}

ThreadId ActivityDecoder::thread(uint32_t tid) {
  if (std::exchange(last_tid_, tid) != tid && tid != 0 && named_threads_.insert(tid).second)
    process_.define_thread_name(static_cast<int32_t>(tid));
  return id_at<ThreadId>(tid);
}

// CUPTI promises no lifetime for a name, so an address can come back with other text.
uint32_t ActivityDecoder::kernel_name(const char* name) {
  const std::string_view text = name != nullptr ? name : "[unnamed kernel]";
  constexpr size_t kMostAddresses = 65536;
  if (names_by_address_.size() > kMostAddresses) names_by_address_.clear();
  KernelName& cached = names_by_address_[name];
  if (cached.id == 0 || cached.text != text) {
    const auto [entry, is_new] = kernel_names_.try_emplace(std::string(text));
    if (is_new) entry->second = process_.define_string(RecordType::kKernelName, text);
    cached = {entry->first, entry->second};
  }
  return cached.id;
}

void ActivityDecoder::add_call(const CUpti_ActivityAPI& activity) {
  const CUpti_CallbackDomain domain = activity.kind == CUPTI_ACTIVITY_KIND_RUNTIME
                                          ? CUPTI_CB_DOMAIN_RUNTIME_API
                                          : CUPTI_CB_DOMAIN_DRIVER_API;
  widen(activity.correlationId);
  if (calls(domain).is_skipped(activity.cbid) ||
      (!skipped_calls_.empty() && skipped_calls_.contains(activity.correlationId)))
    return;
  Call call{{}, Correlation{activity.correlationId}, id_at<ThreadId>(activity.threadId)};
  call.result = static_cast<int32_t>(activity.returnValue);
  if (read_times(activity.start, activity.end, call.time)) add_call(domain, activity.cbid, call);
}

void ActivityDecoder::add_call(CUpti_CallbackDomain domain, CUpti_CallbackId id, Call call) {
  const CallTable& table = calls(domain);
  if (table.is_skipped(id)) return;
  call.correlation = widen(static_cast<uint32_t>(call.correlation));
  call.name = id_at<StringId>(table.name_of(id, process_));
  call.thread = thread(index_of(call.thread));
  call.call_class =
      domain == CUPTI_CB_DOMAIN_RUNTIME_API ? CallClass::kRuntime : CallClass::kDriver;
  write<kCudaCall>(call);
}

}  // namespace gpuprof::collector
