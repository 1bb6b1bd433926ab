#include "output/job/job_summary.h"

#include "analysis/diagnosis/busy.h"
#include "base/bytes.h"
#include "base/json/json.h"
#include "output/reports/registry.h"
#include "output/verdicts/diagnosis_report.h"

namespace gpuprof::output {
namespace {

constexpr std::string_view kSummaryMagic = "gpuprof " GPUPROF_VERSION " job summary 1\n";
constexpr const char* kUnreadableCode = "unreadable-file";

bool is_of_ranks(const ReportRequest& request) {
  return request.report->name == kCollectivesReport;
}

/// A value that matches in no file is more often a typo than a question.
void check_selection_matches(const std::vector<JobFile>& files) {
  const auto read =
      filtered(mapped(files, [](const JobFile& file) { return &file; }),
               [](const JobFile* file) { return file->is_used || !file->unmatched.empty(); });
  if (read.empty()) return;
  for (const auto& [value, problem] : read.front()->unmatched) {
    if (std::ranges::all_of(read, [&value = value](const JobFile* file) {
          return file->unmatched.contains(value);
        }))
      throw Error(problem);
  }
}

}  // namespace

bool JobRequest::is_supported() const {
  return std::ranges::all_of(reports, [this](const ReportRequest& request) {
    return is_of_ranks(request) || ReportSummary::supports(request, is_per_rank);
  });
}

bool JobRequest::needs_ranks() const {
  return compares_ranks || std::ranges::any_of(reports, is_of_ranks);
}

Parts JobRequest::parts() const {
  Parts parts = is_per_rank ? kLaunches : Parts();
  if (compares_ranks) parts = parts | analysis::ranks::kRankParts;
  if (lists_gpus) parts = parts | analysis::replay::kReplayParts | kCudaOverhead;
  for (const ReportRequest& request : reports) parts = parts | request.parts();
  return parts;
}

JobSummary JobSummary::of_file(const Trace& trace, const analysis::RegionOptions& options,
                               const JobRequest& request, JobFile file) {
  // A diagnosis has numbered regions folded, and a report has them as it was told.
  const Analysis analysis(trace, options.folded());
  const Analysis as_told(trace, options);
  const Recording& recording = trace.recordings.front();
  JobSummary summary;
  const uint64_t place = file.place;
  file.is_used = true;
  file.wall_clock_origin =
      std::clamp<int64_t>(recording.wall_clock_origin.value_or(0), 0, kTimeLimit.count());
  file.world_size = analysis::ranks::world_size_of(recording);
  file.notes = trace.notes_on_results(recording, true);
  for (const Process& process : trace.processes) {
    if (process.rank && !holds(file.ranks, *process.rank)) file.ranks.push_back(*process.rank);
  }
  if (request.needs_ranks()) summary.ranks = analysis::ranks::summarize_ranks(analysis);
  for (analysis::ranks::RankSummary& rank : summary.ranks) rank.file = place;
  if (request.lists_gpus) {
    std::vector<analysis::GpuAccount> accounts = account_for_gpus(analysis);
    for (analysis::GpuAccount& gpu : accounts)
      gpu.busy_by_class = busy_by_class(trace, analysis.kernels(), gpu);
    file.gpus = json_text(gpus_json(analysis, accounts));
  }
  for (const ReportRequest& report : request.reports) {
    if (!is_of_ranks(report))
      summary.reports[report.name] = {as_told, report, request.is_per_rank, place};
  }
  summary.files.push_back(std::move(file));
  return summary;
}

JobSummary JobSummary::of_bad_file(const std::string& path, uint64_t place,
                                   const std::string& problem) {
  JobFile file{place, path};
  file.notes.push_back({Severity::kLoss, kUnreadableCode, problem});
  return {{file}, {}, {}};
}

void JobSummary::merge(JobSummary other) {
  std::ranges::move(other.files, std::back_inserter(files));
  std::ranges::move(other.ranks, std::back_inserter(ranks));
  for (auto& [name, report] : other.reports) reports[name].merge(std::move(report));
}

std::string JobSummary::pack() const {
  const std::string body = to_bytes(files, ranks, reports);
  return std::string(kSummaryMagic) + to_bytes(hash_bytes(body.data(), body.size())) + body;
}

JobSummary JobSummary::unpack(std::string_view bytes) {
  if (!bytes.starts_with(kSummaryMagic))
    fail("a summary is not from gpuprof {}; install the same version on all workers",
         GPUPROF_VERSION);
  bytes.remove_prefix(kSummaryMagic.size());
  const auto hash = take_value<uint64_t>(bytes);
  if (hash != hash_bytes(bytes.data(), bytes.size())) fail("a summary is damaged; make it again");
  JobSummary summary;
  from_bytes(bytes, summary.files, summary.ranks, summary.reports);
  return summary;
}

WholeJob::WholeJob(JobSummary merged, const JobRequest& request, bool is_selection)
    : summary(std::move(merged)), is_per_rank(request.is_per_rank) {
  std::vector<JobFile>& files = summary.files;
  sort_by(files, [](const JobFile& file) { return file.place; });
  std::vector<int64_t> numbers;
  int64_t world_size = 0;
  for (const JobFile& file : files) {
    append(notes, file.notes);
    append(numbers, file.ranks);
    world_size = std::max(world_size, file.world_size);
  }
  check_selection_matches(files);
  if (find_by(files, &JobFile::is_used, true) == nullptr)
    fail("{}",
         notes.empty() ? "no file has all that the selection asks for" : notes.front().message);
  for (Diagnostic& note : notes) {
    if (note.code == kUnreadableCode) note.message = "left out: " + note.message;
  }
  if (request.needs_ranks()) {
    job = std::make_shared<analysis::ranks::Job>(
        analysis::ranks::analyze_job(std::exchange(summary.ranks, {})));
    append(notes, job->notes);
  } else {
    analysis::ranks::find_missing_ranks(std::move(numbers), world_size, notes);
  }
  if (is_selection)
    std::erase_if(notes, [](auto& note) { return note.code == analysis::ranks::kMissingRankCode; });
}

Table WholeJob::report(const ReportRequest& request) const {
  if (is_of_ranks(request) && job) return reports::collectives_table(job);
  const ReportSummary* report = find_value(summary.reports, request.name);
  if (report == nullptr)
    fail("the job was read without report {}; ask for it when you read the job", request.name);
  return report->table(request, is_per_rank);
}

const JobFile& WholeJob::typical_file() const {
  return job && !job->ranks.empty()
             ? *find_by(summary.files, &JobFile::place, job->ranks[job->typical].file)
             : *find_by(summary.files, &JobFile::is_used, true);
}

}  // namespace gpuprof::output
