#include "analysis/kernels/counter_join.h"
#include "base/bytes.h"
#include "base/json/json.h"
#include "base/system/console.h"
#include "model/graphics.h"
#include "output/reports/registry.h"
#include "output/verdicts/counters_report.h"
#include "output/verdicts/diagnosis_report.h"
#include "output/verdicts/frame_report.h"
#include "output/viewer/box_details.h"
#include "output/viewer/heat_map.h"
#include "output/viewer/page.h"

namespace gpuprof::output {
namespace {

constexpr size_t kBoxesInBlock = 32'768;

using CriticalPath = std::vector<analysis::replay::PathStretch>;

struct PageReport {
  std::string_view section;
  std::string name;
};

/// Each section of the page's tables, and its reports. Those that have no rows are left out.
constexpr auto kPageSections = std::to_array<std::array<std::string_view, 2>>({
    {"Kernels", "cuda_gpu_kern_sum cuda_gpu_kern_gb_sum kernel_percentiles occupancy roofline"},
    {"Copies", "cuda_gpu_mem_time_sum cuda_gpu_mem_size_sum transfers um_total_sum"},
    {"Calls",
     "cuda_api_sum osrt_sum cublas_sum cudnn_sum cusparse_sum cusolver_sum cudla_sum nccl_sum "
     "nvshmem_sum collectives mpi_event_sum mpi_msg_size_sum ucx_sum shmem_sum openmp_sum "
     "openacc_sum openacc_gpu_sum cuda_api_backtraces"},
    {"Regions", "regions nvtx_sum range_percentiles"},
    {"Graphics",
     "frames vulkan_gpu_marker_sum vulkan_marker_sum vulkan_api_sum opengl_khr_gpu_range_sum "
     "opengl_khr_range_sum opengl_api_sum nvvideo_api_sum"},
    {"PyTorch", "modules operators memory_peak"},
    {"Python", "python_top_down python_bottom_up python_flat python_gil"},
    {"CPU", "cpu_top_down cpu_bottom_up cpu_flat thread_states"},
    {"Devices", "gpu_util critical_path gpu_metrics gpu_energy gpu_memory"},
});

std::string encode_boxes(std::span<const Layout::Box> boxes) {
  NumberColumn gaps;
  NumberColumn durations;
  NumberColumn names;
  int64_t previous_end = 0;
  for (const Layout::Box& box : boxes) {
    gaps.add_step(previous_end, box.time.start.count());
    durations.add(box.time.duration().count());
    names.add(box.name);
    previous_end = box.time.end.count();
  }
  return gaps.bytes() + durations.bytes() + names.bytes();
}

std::string encode_samples(std::vector<Counter::Sample> samples) {
  sort_by(samples, [](const Counter::Sample& sample) { return sample.time; });
  std::string values;
  NumberColumn times;
  int64_t previous = 0;
  for (const Counter::Sample& sample : samples) {
    values += bytes_of(sample.value);
    times.add_step(previous, sample.time.count());
  }
  return values + times.bytes();
}

std::string page_title(const Trace& trace, const DiagnosisReport& report) {
  const auto& recordings = trace.recordings;
  const size_t files =
      report.whole_job != nullptr ? report.whole_job->summary.files.size() : recordings.size();
  const std::string first = recordings.empty() ? "" : file_name(recordings.front().path);
  return files > 1 ? fmt::format("{} and {} more", first, files - 1) : first;
}

/// The job's, but with the GPUs and the clock of the ranks that the page shows.
Json job_diagnosis_json(const DiagnosisReport& whole, const DiagnosisReport& shown) {
  Json json = whole.json();
  json["gpus"] = gpus_json(shown.analysis, shown.diagnosis.gpus);
  json["job"] = Json();
  const Nanos shift = find_by(shown.analysis.trace().recordings, &Recording::path,
                              whole.whole_job->typical_file().path)
                          ->shift;
  for (const char* list : {"findings", "hot_kernels"}) {
    for (Json& item : json[list]) {
      for (Json& time : item["example"]) time = time.get<int64_t>() + shift.count();
    }
  }
  return json;
}

Json categories_json(const Trace& trace) {
  Json styles;
  for (uint32_t source = 0; source <= Slice::kProjected; ++source) {
    const TrackStyle& style = Slice{{}, 0, 0, source}.style();
    if (!style.category.empty())
      styles[std::string(style.category)] = {
          {"label", style.label}, {"rowTitle", style.row_title}, {"paint", style.paint}};
  }
  if (has_graphics(trace))
    styles[std::string(kRange.track.category)]["rowTitle"] = "Ranges and labels";
  return styles;
}

/// A byte for each box: 1 if it is on the critical path, or is a range around some of that.
std::string encode_path(const Trace& trace, const CriticalPath& path, const Timeline& timeline,
                        std::span<const Layout::Box> boxes) {
  IdVector<OpId, char> ops(trace.ops.size());
  IdVector<ThreadId, analysis::IntervalSet> threads(trace.threads.size());
  for (const analysis::replay::PathStretch& stretch : path) {
    if (stretch.op != kNone<OpId>) ops[stretch.op] = 1;
    if (stretch.thread != kNone<ThreadId>) threads[stretch.thread].push_back(stretch.time);
  }
  // Ranges that miss their ends each hold most of the path.
  IdVector<ThreadId, Coverage> on_threads;
  for (analysis::IntervalSet& times : threads) on_threads.emplace_back(std::move(times));
  const auto is_lit = [&](const Slice* slice) {
    if (slice == nullptr || slice->is_projected()) return true;
    if (slice->is_op()) return ops[id_at<OpId>(slice->index)] != 0;
    const ThreadId thread = timeline.tracks[slice->track].thread;
    if (thread == kNone<ThreadId>) return false;
    // A call that waits is on the path only as it returns.
    const Nanos on_path = on_threads[thread].within(slice->time);
    return on_path > (slice->is(kRange) ? Nanos(0) : slice->time.duration() / 2);
  };
  std::string marks;
  for (const Layout::Box& box : boxes) marks += static_cast<char>(is_lit(box.slice));
  return marks;
}

Json add_reports(const Analysis& analysis, const CriticalPath& path,
                 const std::shared_ptr<const analysis::ranks::Job>& job, Page& page) {
  std::vector<PageReport> listed;
  for (const auto& [section, names] : kPageSections) {
    for (const std::string& name : split(names, ' ')) listed.push_back({section, name});
  }
  for (const Report& report : all_reports()) {
    if (report.kind != nullptr && !report.kind->reports.stem.empty() &&
        report.name.ends_with("_sum"))
      listed.push_back({"Waits and overhead", report.name});
  }
  std::vector<Table> tables(listed.size());
  parallel_for(tables.size(), [&](size_t i) {
    ReportRequest request(listed.at(i).name);
    // A tree of calls has more small branches than anyone reads, and they would fill the file.
    if (request.name.ends_with("_top_down")) request.options.regions.min_percent = 0.02;
    if (request.name.ends_with("_bottom_up")) request.options.regions.min_percent = 0.1;
    if (request.name == kCollectivesReport) {
      constexpr size_t kMostRows = 50'000;
      if (job) tables.at(i) = reports::collectives_table(job);
      if (tables.at(i).row_count <= kMostRows) return;
      tables.at(i).row_count = kMostRows;
      tables.at(i).note += " These are the first rows; gpuprof stats -r collectives has all.";
      return;
    }
    tables.at(i) = request.name == "critical_path" ? reports::critical_path_table(analysis, path)
                                                   : request.run(analysis);
  });
  Json list = Json::array();
  for (size_t i = 0; i < tables.size(); ++i) {
    if (tables.at(i).row_count == 0) continue;
    const Report& report = *ReportRequest(listed.at(i).name).report;
    const size_t block =
        page.add_block([table = std::move(tables.at(i))] { return json_text(page_table(table)); });
    list.push_back({{"section", listed.at(i).section},
                    {"name", report.name},
                    {"title", report.title},
                    {"description", report.description},
                    {"block", block}});
  }
  return list;
}

Json add_group(const Layout::Group& group, Page& page) {
  const auto row_json = [](const Layout::Row& row) -> Json {
    return {{"owner", row.owner}, {"title", row.title}, {"kind", row.kind}, {"edges", row.edges}};
  };
  const auto counter_json = [&](const CounterTrack* counter) -> Json {
    return {{"title", counter->name},
            {"count", counter->samples.size()},
            {"block", page.add_block([counter] { return encode_samples(counter->samples); })}};
  };
  return {{"title", group.title},
          {"subtitle", group.subtitle},
          {"isGpu", group.is_gpu},
          {"account", group.account},
          {"rows", json_array(group.rows, row_json)},
          {"counters", json_array(group.counters, counter_json)}};
}

Json add_boxes(std::span<const Layout::Box> all, const BoxDetails& details, Page& page) {
  Json list = Json::array();
  for (size_t first = 0; first < all.size(); first += kBoxesInBlock) {
    const size_t count = std::min(kBoxesInBlock, all.size() - first);
    const size_t times = page.add_block([=] { return encode_boxes(all.subspan(first, count)); });
    const size_t block =
        page.add_block([=, &details] { return details.encode(first, first + count); });
    list.push_back({{"first", first}, {"count", count}, {"times", times}, {"details", block}});
  }
  return list;
}

}  // namespace

void warn_if_page_is_large(uint64_t size) {
  // Mail refuses more, and a browser needs some 20 times as much memory.
  constexpr uint64_t kLargestHandyPage = 25'000'000;
  if (size > kLargestHandyPage)
    warn(
        "the page is {}; past {} it is slow to open and too large for mail, so select less with "
        "--from and --to, --region, --skip-first or --rank",
        human_bytes(size), human_bytes(kLargestHandyPage));
}

void write_trace_page(const Analysis& analysis, const ExportOptions& options, Sink& sink) {
  const DiagnosisReport report(analysis);
  const DiagnosisReport& whole = options.job != nullptr ? *options.job : report;
  const CriticalPath path = analysis::replay::find_critical_path(analysis);
  Timeline timeline = build_timeline(analysis);
  SliceNames names(analysis);
  const Layout layout = lay_out_page(analysis.trace(), timeline, report.diagnosis, names);
  const BoxDetails details(analysis, options.layers, layout);
  const auto cause_json = [](const analysis::IdleCauseName& cause) -> Json {
    return {{"key", cause.key}, {"label", cause.label}};
  };
  Page page;
  // The members are those of TraceContents in web/data/contents.js.
  Json contents = {
      {"page", "trace"},
      {"title", page_title(analysis.trace(), whole)},
      {"diagnosis", options.job != nullptr ? job_diagnosis_json(whole, report) : report.json()},
      {"overview", whole.overview()},
      {"heatMap", whole.job() != nullptr ? heat_map_json(*whole.job(), analysis.trace()) : Json()},
      {"frames", frame_strip_json(report.diagnosis.frames)},
      {"causes", json_array(analysis::kIdleCauses, cause_json)},
      {"categories", categories_json(analysis.trace())},
      {"summary", page_table(ReportRequest("summary").run(analysis))},
      {"reports", add_reports(analysis, path, whole.diagnosis.job, page)},
      {"names", names.json()},
      {"groups", json_array(layout.groups, [&](auto& group) { return add_group(group, page); })},
      {"pathBlock", path.empty() ? Json() : Json(page.add_block([&] {
         return encode_path(analysis.trace(), path, timeline, layout.boxes);
       }))},
      {"boxBlocks", add_boxes(layout.boxes, details, page)}};
  if (analysis::has_only_counters(analysis.trace()))
    contents["diagnosis"]["verdict"] = counters_verdict(analysis.trace());
  page.write(json_text(contents), sink);
}

}  // namespace gpuprof::output
