#include "cli/flags/layer_input.h"

#include <algorithm>
#include <filesystem>

#include "base/error.h"
#include "cli/flags/table_output.h"
#include "output/reports/cuda/tensorrt_layers.h"
#include "output/reports/report.h"
#include "storage/import/trtexec.h"

namespace gpuprof::cli {
namespace {

bool is_layer_report(const std::string& name) {
  return output::ReportRequest(name).report->name == output::reports::kLayerReport;
}

}  // namespace

void LayerInput::declare(Options& options) {
  options.parsed("--layer-info", "FILE", "TensorRT's layers, from trtexec --exportLayerInfo",
                 [this](const std::string& path) {
                   if (engine_) fail("it is given twice; name one engine's file");
                   engine_ = storage::read_layer_info(path);
                 });
}

void LayerInput::choose_reports(std::vector<std::string>& names) const {
  if (!engine_) return;
  if (names.empty()) names.emplace_back(output::reports::kLayerReport);
  if (std::none_of(names.begin(), names.end(), is_layer_report))
    fail("--layer-info is for the report {}; add it to -r", output::reports::kLayerReport);
}

bool names_layer_profile(const commands::Words& words) {
  // Any prefix that tells it from --layer-info will do.
  return std::any_of(words.begin(), words.end(),
                     [](const std::string& word) { return word.starts_with("--layer-p"); });
}

void declare_layer_profile(Options& options, std::string& path) {
  options.text("--layer-profile", path, "FILE",
               "Layer times from trtexec --exportProfile, in place of a trace");
}

int layer_profile_stats(Options& options, const commands::Words& words) {
  std::vector<std::string> names;
  std::vector<std::string> traces;
  std::string path;
  LayerInput layers;
  TableOutput output;
  options.list("-r,--report", names, "REPORT", "tensorrt_layers, which is the default");
  declare_layer_profile(options, path);
  layers.declare(options);
  output.declare(options);
  options.positional("TRACE", traces, 0, 0, "None: the profile takes its place");
  options.examples("  gpuprof stats --layer-profile profile.json --layer-info graph.json");
  if (!options.parse(words)) return 0;
  if (!traces.empty())
    fail("--layer-profile takes the place of a trace; leave out either it or {}", traces.front());
  if (const auto other = std::find_if_not(names.begin(), names.end(), is_layer_report);
      other != names.end())
    fail("report {} needs a trace; --layer-profile gives only {}", *other,
         output::reports::kLayerReport);

  const output::Report& report = *output::ReportRequest(output::reports::kLayerReport).report;
  output.write({{std::string(report.name), std::string(report.title),
                 output::reports::tensorrt_layers_of_profile(storage::read_layer_profile(path),
                                                             layers.engine())}},
               std::filesystem::path(path).replace_extension());
  return 0;
}

}  // namespace gpuprof::cli
