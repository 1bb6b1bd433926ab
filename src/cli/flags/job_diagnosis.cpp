#include "cli/flags/job_diagnosis.h"

#include "model/reshape/merge.h"
#include "output/viewer/heat_map.h"
#include "output/viewer/page.h"

namespace gpuprof::cli {

JobDiagnosis::JobDiagnosis(const TraceInput& input, const output::WholeJob& whole)
    : input_(input), whole_(whole) {}

Trace JobDiagnosis::load(const std::string& path, uint64_t place, const Parts& parts) const {
  output::JobFile file{place, path};
  std::optional<Trace> trace = input_.load_file_of_job(file, parts);
  if (!trace) fail("{} has changed since it was read; try again", path);
  return std::move(*trace);
}

void JobDiagnosis::write_page(Sink& sink) const {
  const analysis::ranks::Job& job = *whole_.job;
  std::vector<Trace> traces;
  std::vector<uint32_t> shown =
      job.ranks.empty() ? std::vector<uint32_t>() : output::ranks_for_page(job);
  std::ranges::sort(shown);
  std::set<uint64_t> files;
  for (const uint32_t place : shown) {
    const analysis::ranks::RankSummary& rank = job.ranks[place];
    if (!files.insert(rank.file).second) continue;
    Trace& trace = traces.emplace_back(load(rank.path, rank.file, kEverything));
    // A merge goes by wall clocks, so each gets the aligned one. Only their differences count.
    const Nanos middle = rank.span.start + rank.span.duration() / 2;
    const double offset = job.matches.clocks[place](middle) - static_cast<double>(middle.count());
    const int64_t base = job.ranks[job.typical].wall_clock_origin;
    trace.recordings.front().wall_clock_origin =
        (base > 0 ? base : kTimeLimit.count() / 2) +
        std::llround(offset - job.matches.clocks[job.typical].offset);
  }
  if (traces.empty())
    traces.push_back(load(whole_.typical_file().path, whole_.typical_file().place, kEverything));
  Trace merged = merge_traces(std::move(traces));
  merged.communication_patterns = trace_.communication_patterns;
  output::write_trace_page(Analysis(merged, analysis_.options()),
                           {.nsys2json = {}, .job = &report_}, sink);
}

bool write_page_of_job(TraceInput& input, const std::function<Sink&()>& sink) {
  const output::JobRequest request{.compares_ranks = true};
  if (!input.is_job(request)) return false;
  const output::WholeJob whole = input.read_job(request);
  JobDiagnosis(input, whole).write_page(sink());
  return true;
}

}  // namespace gpuprof::cli
