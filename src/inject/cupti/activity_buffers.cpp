#include "inject/cupti/activity_buffers.h"

#include "inject/runtime/thread_state.h"

namespace gpuprof::collector {
namespace {

/// How long a stop, a snapshot or exit() lets running work finish before its records are forced
/// out.
constexpr int64_t kFlushGrace = spool::kSecond;
/// How long CUPTI's own thread may take to hand over a buffer that a flush did not.
constexpr int64_t kDeliveryGrace = spool::kSecond;
/// Decoding can wait for room in the spool.
constexpr int64_t kLongestDecode = 10 * spool::kSecond;
constexpr int64_t kFlushRetry = 5 * spool::kMillisecond;
/// A launch's record may trail its callback, but not by this long. Checks are counted as well as
/// time, since the whole process may have been stopped meanwhile.
constexpr int64_t kLongestSilence = spool::kSecond / 2;
constexpr int kFewestSilentChecks = 2;
constexpr size_t kMostKernelsInBuffer = BufferPool::kBufferSize / sizeof(CUpti_ActivityKernel9);

}  // namespace

ActivityBuffers::ActivityBuffers(const CuptiLibrary& cupti, Process& process)
    : cupti_(cupti),
      process_(process),
      decoder_(cupti, process),
      launches_(decoder_.calls(CUPTI_CB_DOMAIN_DRIVER_API)) {}

void ActivityBuffers::share_clock() {
  has_our_clock_ =
      cupti_.register_clock([] { return static_cast<uint64_t>(thread_time()); }) == CUPTI_SUCCESS;
  can_check_clock_ = has_our_clock_ && is_clock_ours();
  if (!has_our_clock_)
    process_.note(spool::NoteRecord::kInfo, "cupti-clock",
                  "CUPTI kept its own clock; its times were converted");
}

bool ActivityBuffers::is_clock_ours() const {
  const uint64_t before = spool::read_clock();
  uint64_t now = 0;
  if (cupti_.get_timestamp(&now) != CUPTI_SUCCESS) return can_check_clock_;
  return now + spool::kMillisecond >= before &&
         now <= static_cast<uint64_t>(spool::read_clock() + spool::kMillisecond);
}

void ActivityBuffers::take_back(uint8_t* buffer, size_t size) {
  ++buffers_being_decoded_;
  // Once the spool is closed, there is no trace left to record in or to report to.
  if (buffer != nullptr && size > 0 && attachment.header->is_closed == 0) {
    shielded([&] {
      const std::lock_guard lock(decoder_mutex_);
      uint64_t cupti_now = 0;
      const bool needs_offset =
          !has_our_clock_ && cupti_.get_timestamp(&cupti_now) == CUPTI_SUCCESS;
      decoder_.decode_buffer(
          buffer, size, needs_offset ? spool::read_clock() - static_cast<int64_t>(cupti_now) : 0);
    });
  }
  if (pool_.is_ours(buffer)) shielded([&] { pool_.take_back(buffer); });
  --buffers_being_decoded_;
}

// A flush would run the other client's callback. torch.profiler discards its whole GPU trace if it
// has no buffer out when it stops, and at exit its state may be destroyed already.
bool ActivityBuffers::may_flush() {
  if (is_stopped_) return false;
  if (has_other_client_) {
    // A new loan shows that the buffer callbacks are ours after all.
    if (pool_.last_loan() == last_loan_at_yield_) return false;
    pool_.write_off(last_loan_at_yield_);
    has_other_client_ = false;
  }
  if (can_check_clock_ && !is_clock_ours()) yield_to_other_client("CUPTI's clock was replaced");
  return !has_other_client_;
}

// None of our locks but the flusher's may be held here, since CUPTI calls take_back().
void ActivityBuffers::flush_all(bool by_force) {
  if (!may_flush()) return;
  flush_result_ = cupti_.flush_all(by_force ? CUPTI_ACTIVITY_FLAG_FLUSH_FORCED : 0);
  size_t dropped = 0;
  const CUptiResult result = cupti_.dropped_records(nullptr, 0, &dropped);
  if (result == CUPTI_SUCCESS) {
    process_.slot().count(spool::kCuptiDropped, dropped);
  } else if (!has_noted_unknown_drops_.exchange(true)) {
    process_.note(spool::NoteRecord::kWarning, "cupti-drops-unknown",
                  "CUPTI may have dropped records: cuptiActivityGetNumDroppedRecords: " +
                      cupti_.explain(result));
  }
}

// With none of ours on loan, any buffer that CUPTI holds is another client's.
void ActivityBuffers::flush() {
  if (pool_.outstanding() > 0) flush_all(false);
}

void ActivityBuffers::expect_recent_launches() {
  if (const uint32_t id = launches_.take_newest_launch()) expected_launch_ = id;
  expected_kernels_ = launches_.kernel_count();
}

bool ActivityBuffers::is_launch_missing() {
  // Ids wrap at 2^32.
  const uint32_t newest = decoder_.newest_id();
  if (newest != 0 && static_cast<int32_t>(newest - expected_launch_) >= 0) expected_launch_ = 0;
  return expected_launch_ != 0;
}

uint64_t ActivityBuffers::missing_kernels() const {
  return expected_kernels_ - std::min(expected_kernels_, decoder_.kernel_count() + lost_kernels_);
}

// It runs on the timer, so that the note is in the spool even if the process is killed later.
// A running kernel holds back the buffer that its record is in, so it does not look like silence.
void ActivityBuffers::check_for_silence(uint64_t loan) {
  if (!may_flush()) return;
  const uint32_t id = decoder_.newest_id();
  const uint64_t kernels = decoder_.kernel_count();
  const bool got_no_record = std::exchange(id_at_last_check_, id) == id;
  const bool got_no_kernel = std::exchange(kernels_at_last_check_, kernels) == kernels;
  const bool lacks_launch = is_launch_missing() && pool_.outstanding(loan) == 0;
  // If the buffers that are out cannot hold them all, some went elsewhere.
  const bool lacks_kernels = missing_kernels() > pool_.outstanding(loan) * kMostKernelsInBuffer;
  if (!(lacks_launch && got_no_record) && !(lacks_kernels && got_no_kernel)) {
    silent_checks_ = 0;
  } else if (++silent_checks_ == 1) {
    silent_since_ = spool::read_clock();
  } else if (silent_checks_ >= kFewestSilentChecks &&
             spool::read_clock() - silent_since_ >= kLongestSilence) {
    report_missing(loan);
  }
}

/// True if everything up to `loan` came back by itself.
bool ActivityBuffers::wait_for_running_work(uint64_t loan) {
  const spool::Timestamp deadline = spool::read_clock() + kFlushGrace;
  for (bool is_first = true; may_flush(); is_first = false) {
    // Once even with no buffer on loan, for records that CUPTI keeps elsewhere until it is asked.
    is_first && !is_launch_missing() ? flush_all(false) : flush();
    if (pool_.outstanding(loan) == 0 && !is_launch_missing() && missing_kernels() == 0) return true;
    if (spool::read_clock() >= deadline) break;
    spool::sleep_for(kFlushRetry);
  }
  return false;
}

// This cuts off whatever is still running, and the decoder counts that as unfinished.
void ActivityBuffers::force_out(uint64_t loan) {
  if (pool_.outstanding() > 0 || !is_launch_missing()) flush_all(true);
  const spool::Timestamp start = spool::read_clock();
  while (!has_other_client_ && pool_.outstanding(loan) > 0 &&
         spool::read_clock() - start <
             (buffers_being_decoded_ > 0 ? kLongestDecode : kDeliveryGrace))
    spool::sleep_for(kFlushRetry);
  if (!is_stopped_) report_missing(loan);
}

// On a busy GPU some work is always running. What was launched after the window is no loss to it.
void ActivityBuffers::serve_flush_request(uint64_t loan) {
  charge_work_cut_earlier();
  launches_.forget_first_launch();
  next_opening_ = attachment.header->edges.published & ~1U;
  if (wait_for_running_work(loan)) return;
  const auto set_aside_from = [this](uint32_t id) {
    with_decoder([id](ActivityDecoder& decoder) { decoder.set_aside_unfinished_from(id); });
  };
  set_aside_from(launches_.first_launch());
  force_out(loan);
  set_aside_from(0);
  cut_at_ = spool::read_clock();
}

/// It is a loss to a window that opened while that work may still have been running.
void ActivityBuffers::charge_work_cut_earlier() {
  uint64_t count = 0;
  with_decoder([&count](ActivityDecoder& decoder) { count = decoder.take_set_aside(); });
  const spool::WindowEdges& edges = attachment.header->edges;
  if (settings().always_timed ||
      (edges.published > next_opening_ &&
       edges.times[next_opening_ % spool::WindowEdges::kCapacity] < cut_at_ + kFlushGrace))
    process_.slot().count(spool::kCuptiUnfinished, count);
}

void ActivityBuffers::report_missing(uint64_t loan) {
  if (has_other_client_) return;
  const size_t kept = pool_.outstanding(loan);
  const uint64_t kernels = missing_kernels();
  const bool has_no_records = is_launch_missing();
  if (kept == 0 && kernels == 0 && !has_no_records) return;
  expected_launch_ = 0;
  lost_kernels_ += kernels;
  if (const CUptiResult result = flush_result_; result != CUPTI_SUCCESS) {
    process_.note(spool::NoteRecord::kLoss, "cupti-flush",
                  "CUDA records are missing: cuptiActivityFlushAll: " + cupti_.explain(result));
  } else if (kept > 0 && buffers_being_decoded_ > 0) {
    process_.note(spool::NoteRecord::kLoss, "cupti-flush",
                  "CUDA records are missing: they could not be written to the spool in time");
  } else if (kept > 0) {
    yield_to_other_client(std::to_string(kept) + " of CUPTI's buffers never came back");
  } else if (!blame_on_drops(std::max<uint64_t>(kernels, 1))) {
    const std::string evidence = kernels > 0 ? "at least " + std::to_string(kernels) +
                                                   " of the kernel launches left no record"
                                             : "launches left no record";
    // While the records of calls still come, the buffer callbacks are still ours.
    has_no_records ? yield_to_other_client(evidence) : note_other_client(evidence);
  }
}

/// True if losses that are reported already can account for that many more missing records.
bool ActivityBuffers::blame_on_drops(uint64_t records) {
  const auto& tallies = process_.slot().tallies;
  const uint64_t most =
      tallies[spool::kCuptiDropped] + tallies[spool::kCuptiUnreadable] * kMostKernelsInBuffer;
  if (blamed_on_drops_ + records > most) return false;
  blamed_on_drops_ += records;
  return true;
}

void ActivityBuffers::yield_to_other_client(std::string_view evidence) {
  note_other_client(evidence);
  last_loan_at_yield_ = pool_.last_loan();
  has_other_client_ = true;
}

void ActivityBuffers::note_other_client(std::string_view evidence) {
  if (has_noted_other_client_.exchange(true)) return;
  process_.note(spool::NoteRecord::kLoss, "cupti-taken",
                "CUDA records are missing: " + std::string(evidence) +
                    ". Another user of CUPTI, such as torch.profiler, may have taken over; run "
                    "without it");
}

bool ActivityBuffers::flush_periodically() {
  spool::Header& header = *attachment.header;
  const int64_t interval = settings().flush_interval;
  uint32_t served = process_.slot().flushes_served;
  while (header.is_closed == 0) {
    spool::wait_for_flush_request(header, served, interval > 0 ? interval : spool::kSecond);
    const std::lock_guard lock(flusher_mutex_);
    if (is_exiting_) return false;
    if (is_asked_to_finish_) return true;
    const uint32_t requested = header.flush_requests;
    expect_recent_launches();
    const uint64_t loan = pool_.last_loan();
    if (requested == served) {
      if (interval > 0) flush();
      check_for_silence(loan);
      continue;
    }
    serve_flush_request(loan);
    process_.slot().flushes_served = served = requested;
  }
  return false;
}

// The caller may be a signal handler that interrupted CUPTI, and the flusher would then never end.
bool ActivityBuffers::finish_on_flusher() {
  is_asked_to_finish_ = true;
  const spool::Timestamp deadline = spool::read_clock() + kFlushGrace + 2 * kDeliveryGrace;
  while (!is_stopped_ && attachment.header->is_closed == 0 && spool::read_clock() < deadline) {
    if (!is_exiting_) spool::wake_flushers(*attachment.header);
    spool::sleep_for(kFlushRetry);
  }
  return is_stopped_;
}

// It never waits long for the GPU, since a kernel may never end. Nor does it call cuptiFinalize,
// which races with other threads.
void ActivityBuffers::finish(void (*before_last_flush)()) {
  is_exiting_ = true;
  const std::unique_lock lock(
      flusher_mutex_, std::chrono::system_clock::now() + std::chrono::nanoseconds(kLongestDecode));
  if (!lock.owns_lock()) {
    process_.note(spool::NoteRecord::kLoss, "cupti-flush",
                  "the last CUDA records are missing: an earlier flush had not returned at exit");
  } else if (!is_stopped_) {
    charge_work_cut_earlier();
    expect_recent_launches();
    wait_for_running_work(pool_.last_loan());
    before_last_flush();
    force_out(pool_.last_loan());
  }
  is_stopped_ = true;
  // A window that closes while the exit handlers run has nothing more to wait for.
  process_.slot().flushes_served = UINT32_MAX;
}

void ActivityBuffers::abandon() {
  is_stopped_ = true;
  process_.note(spool::NoteRecord::kLoss, "cupti-fatal",
                "CUPTI met a fatal error and shut down; later CUDA work is missing");
}

}  // namespace gpuprof::collector
