#pragma once

#include <atomic>
#include <mutex>

#include "inject/cupti/activity_decoder.h"
#include "inject/cupti/buffer_pool.h"
#include "inject/cupti/launch_watch.h"

namespace gpuprof::collector {

/// Lends CUPTI its buffers, gets them back in time, and reports what does not come back.
class ActivityBuffers {
 public:
  ActivityBuffers(const CuptiLibrary& cupti, Process& process);

  const CallTable& calls(CUpti_CallbackDomain domain) const { return decoder_.calls(domain); }
  const ActivityDecoder& decoder() const { return decoder_; }
  LaunchWatch& launches() { return launches_; }

  /// Asks CUPTI to time its records on our clock. It must precede the first record.
  void share_clock();

  /// CUPTI's two buffer callbacks. They come on any thread, also during and after exit().
  uint8_t* lend() { return pool_.lend(); }
  void take_back(uint8_t* buffer, size_t size);

  /// Collects the buffers whose records are all complete. CUPTI allows this in an API callback, and
  /// in no other.
  void flush();
  /// The flusher thread's loop. True if it ended because that thread is to call finish().
  bool flush_periodically();
  /// Has the flusher call finish(), and waits for a time. True if it did. Async-signal-safe.
  bool finish_on_flusher();

  /// Lets running work finish, for a short time. Then it calls `before_last_flush`, collects
  /// everything and never calls CUPTI again.
  void finish(void (*before_last_flush)());
  /// CUPTI has shut itself down.
  void abandon();
  bool is_stopped() const { return is_stopped_; }

  template <class Body>
  void with_decoder(Body body) {
    const std::lock_guard lock(decoder_mutex_);
    body(decoder_);
  }

 private:
  bool is_clock_ours() const;
  bool may_flush();
  void flush_all(bool by_force);
  void expect_recent_launches();
  bool is_launch_missing();
  uint64_t missing_kernels() const;
  void check_for_silence(uint64_t loan);
  bool wait_for_running_work(uint64_t loan);
  void force_out(uint64_t loan);
  void serve_flush_request(uint64_t loan);
  void charge_work_cut_earlier();
  void report_missing(uint64_t loan);
  bool blame_on_drops(uint64_t records);
  void note_other_client(std::string_view evidence);
  void yield_to_other_client(std::string_view evidence);

  const CuptiLibrary& cupti_;
  Process& process_;
  BufferPool pool_;
  std::mutex decoder_mutex_;
  ActivityDecoder decoder_;
  LaunchWatch launches_;

  bool has_our_clock_ = false;
  /// Whether cuptiGetTimestamp was seen to follow the registered clock.
  bool can_check_clock_ = false;
  std::atomic<bool> has_other_client_ = false;
  std::atomic<uint64_t> last_loan_at_yield_ = 0;
  std::atomic<bool> has_noted_other_client_ = false;
  std::atomic<bool> is_asked_to_finish_ = false;
  std::atomic<bool> is_exiting_ = false;
  std::atomic<bool> is_stopped_ = false;
  std::atomic<bool> has_noted_unknown_drops_ = false;
  std::atomic<CUptiResult> flush_result_ = CUPTI_SUCCESS;
  std::atomic<int> buffers_being_decoded_ = 0;

  /// Keeps the flusher out of CUPTI once exit() has begun to tear it down, and guards what follows.
  std::timed_mutex flusher_mutex_;
  /// What had been launched before the last flush. The id is zero once its record has come.
  uint32_t expected_launch_ = 0;
  uint64_t expected_kernels_ = 0;
  /// Missing, and reported as such.
  uint64_t lost_kernels_ = 0;
  /// Those of them that CUPTI's drops account for.
  uint64_t blamed_on_drops_ = 0;
  /// When the last flush for a window ended, and the edge that opens the window after it.
  spool::Timestamp cut_at_ = 0;
  uint32_t next_opening_ = 0;
  uint32_t id_at_last_check_ = 0;
  uint64_t kernels_at_last_check_ = 0;
  spool::Timestamp silent_since_ = 0;
  int silent_checks_ = 0;
};

}  // namespace gpuprof::collector
