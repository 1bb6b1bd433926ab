#include "record/python/sample_runs.h"

namespace gpuprof::record {

void SampleRuns::add(uint32_t process, spool::Timestamp time, int64_t reach,
                     std::vector<SampleRun>& samples) {
  const spool::Timestamp last_time = std::exchange(last_times_[process], time);
  if (samples.empty()) last_times_.erase(process);
  const bool is_joined = last_time != 0 && time - last_time <= 2 * reach;
  const spool::Timestamp old_end = last_time + std::min((time - last_time) / 2, reach);
  const spool::Timestamp new_start = is_joined ? old_end : time;
  const auto close = [&](SampleRun& run) {
    run.end = old_end;
    closed_.push_back(std::move(run));
  };
  for (SampleRun& sample : samples) {
    SampleRun& run = open_[sample.thread];
    if (!is_joined || run.stack != sample.stack || run.state != sample.state) {
      if (run.stack) close(run);
      run = std::move(sample);
      run.start = new_start;
    }
    run.end = time;
  }
  for (auto at = open_.lower_bound({process, 0});
       at != open_.end() && at->first.first == process;) {
    const bool has_ended = at->second.end != time;
    if (has_ended) close(at->second);
    at = has_ended ? open_.erase(at) : std::next(at);
  }
}

std::vector<SampleRun> SampleRuns::take(spool::Timestamp until, bool cuts_all) {
  std::vector<SampleRun> taken;
  const auto cut = [&](SampleRun& run) {
    const spool::Timestamp end = std::min(run.end, until);
    if (end <= run.start) return;
    taken.push_back(run);
    run.start = taken.back().end = end;
  };
  for (SampleRun& run : closed_) {
    if (cuts_all || run.end <= until) cut(run);
  }
  std::erase_if(closed_, [](const SampleRun& run) { return run.start >= run.end; });
  for (auto& [thread, run] : open_) {
    if (cuts_all || std::min(run.end, until) - run.start >= kLongestPiece) cut(run);
  }
  return taken;
}

}  // namespace gpuprof::record
