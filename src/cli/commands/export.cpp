#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "base/system/console.h"
#include "cli/commands/commands.h"
#include "cli/flags/job_diagnosis.h"
#include "cli/flags/layer_input.h"
#include "output/timeline/gzip_sink.h"
#include "output/viewer/page.h"

namespace gpuprof::cli::commands {
namespace {

/// chrome://tracing refuses more, and Perfetto's page runs out of memory at a few times as much.
constexpr uint64_t kLargestJsonForBrowsers = 256'000'000;

void warn_of_unmatched_layers(const Trace& trace, const analysis::LayerLink& link,
                              const EngineInfo& engine) {
  const std::vector<analysis::LayerWork> layers = analysis::total_layers(trace, link).layers;
  const size_t matched = std::ranges::count_if(
      layers, [&](auto& layer) { return engine.find(layer.time.name) != nullptr; });
  if (matched == layers.size() && matched == engine.layers().size()) return;
  warn(
      "unmatched: {} in the trace only, {} in --layer-info only; gpuprof stats --layer-info lists "
      "them",
      counted(layers.size() - matched, "layer"), engine.layers().size() - matched);
}

void write_export(TraceInput& input, const output::ExportFormat& format,
                  output::ExportOptions settings, const EngineInfo* engine, const OutputFile& file,
                  const std::function<Sink&()>& sink) {
  if (format.name == "html" && engine == nullptr && write_page_of_job(input, sink)) return;
  const Trace trace = input.load(format.parts);
  analysis::RegionOptions regions = input.region_options();
  regions.fold_numbered_names |= format.name == "html";
  const Analysis analysis(trace, regions);
  std::optional<analysis::LayerLink> link;
  if (engine != nullptr) {
    settings.layers = &link.emplace(analysis, engine);
    warn_of_unmatched_layers(trace, *link, *engine);
  }
  std::optional<Progress> progress;
  if (!file.is_stream())
    progress.emplace("writing " + file.path(),
                     [&file] { return human_bytes(file.bytes_written()); });
  format.write(analysis, settings, sink());
}

}  // namespace

int export_trace(Options& options, const Words& words) {
  TraceInput input;
  LayerInput layers;
  output::ExportOptions settings;
  std::string path;
  std::string type = "json";
  bool is_json = false;
  bool use_gzip = false;
  bool overwrite = false;
  options.flag("--json", is_json, "The same as --type json, which is the default");
  options.text("-t,--type", type, "TYPE",
               "json, perfetto, html, nsys2json, folded, python-folded or sqlite");
  options.choices("json perfetto html nsys2json folded python-folded sqlite");
  options.text("-o,--output", path, "FILE",
               "Where to write; '-' is standard output (default: after the trace)");
  options.flag("-z,--gzip", use_gzip, "Compress; a name that ends in .gz does so too");
  options.flag("-f,--force-overwrite", overwrite, "Replace a file that exists");
  layers.declare(options);
  input.declare_counters(options);
  input.declare_peaks(options);
  options.lacking("--lazy", "true");
  options.group("With --type nsys2json");
  options.list("--activity-type", settings.nsys2json.activities, "TYPE,...",
               "kernel, nvtx, nvtx-kernel, cuda-api, osrt, thread-state, library (default: "
               "kernel,nvtx-kernel)");
  options.parsed(
      "--nvtx-event-prefix", "PREFIX", "Keep only ranges whose names start so; can be repeated",
      [&](const std::string& prefix) { settings.nsys2json.range_prefixes.push_back(prefix); });
  options.text("--nvtx-color-scheme", settings.nsys2json.color_scheme, "JSON",
               "Regular expressions and the Chrome colours for their ranges");
  input.declare(options);
  input.declare_step(options);
  input.declare_gpu_idle(options);
  options.examples(
      "  gpuprof export --json run.sqlite\n  gpuprof export --type perfetto -o job.pftrace "
      "run_*.sqlite\n  gpuprof export --type sqlite model.pt.trace.json.gz");
  if (!options.parse(words)) return 0;
  if (is_json && type != "json") fail("--json and --type {} disagree; give one", type);
  const bool is_page = type == "html";
  const output::ExportFormat& format = output::find_export_format(type);
  if (layers.engine() != nullptr && type != "json" && type != "perfetto" && !is_page)
    fail("--type {} has no place for --layer-info; use json, perfetto or html", type);
  if (!is_page && input.has_counters())
    fail("--type {} has no place for Nsight Compute's counters, which have no timeline; use html",
         type);
  if (type != "nsys2json" && settings.nsys2json != output::Nsys2jsonOptions())
    warn("--activity-type and the --nvtx flags do nothing without --type nsys2json");
  const bool is_timeline_json = format.extension.ends_with(".json");
  const bool is_text = is_timeline_json || type.ends_with("folded");
  use_gzip |= path.ends_with(".gz");
  if (path.empty())
    path = fmt::format("{}{}{}", input.stem(), format.extension, use_gzip ? ".gz" : "");
  input.check_is_not_read(path);
  if (path == "-" && (use_gzip || !is_text) && isatty(STDOUT_FILENO) != 0)
    fail("this format is not text; redirect it, or name a file with -o");

  OutputFile file(path, overwrite);
  std::optional<output::GzipSink> gzip;
  // Not before the trace has been read, since gzip writes its header at once.
  const auto sink = [&]() -> Sink& {
    return use_gzip ? static_cast<Sink&>(gzip.emplace(file)) : file;
  };
  if (format.write != nullptr) {
    write_export(input, format, settings, layers.engine(), file, sink);
  } else if (use_gzip || file.is_stream()) {
    // A database is not written in order, so a pipe or gzip gets a copy of one.
    const ScratchFolder scratch;
    const File copy = File::open(scratch / "trace", O_RDWR | O_CREAT);
    input.save(copy);
    sink().write_file(copy);
  } else {
    input.save(file.file());
    file.file().sync();
  }
  if (gzip) gzip->finish();
  file.commit();
  if (!file.is_stream())
    notice("wrote {} ({})", path, human_bytes(std::filesystem::file_size(path)));
  const uint64_t size = gzip ? gzip->unpacked_size() : file.bytes_written();
  if (is_page) output::warn_if_page_is_large(size);
  if (is_timeline_json && size > kLargestJsonForBrowsers) {
    warn(
        "{} of JSON is more than a browser may open; use --type perfetto, or select less with "
        "--region, --from and --to",
        human_bytes(size));
  }
  return 0;
}

}  // namespace gpuprof::cli::commands
