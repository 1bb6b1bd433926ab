// What a diagnosis says of the host, of Python, of the model and of the board, before its findings.

#include "analysis/graphics/codec_waits.h"
#include "base/text/text.h"
#include "output/verdicts/diagnosis_report.h"
#include "output/verdicts/energy_report.h"
#include "output/verdicts/frame_report.h"

namespace gpuprof::output {
namespace {

constexpr size_t kMostInOverview = 4;
constexpr double kLeastInOverview = 0.02;

std::string describe_host_parts(const analysis::HostAccount& account) {
  const Nanos whole = analysis::total_length(account.steady);
  if (analysis::total_length(account[analysis::HostPart::kOther]) == whole) return {};
  std::vector<analysis::Origin::Part> parts;
  for (size_t i = 0; i < account.parts.size(); ++i)
    parts.push_back(
        {std::string(analysis::kHostParts.at(i).label),
         analysis::percent(analysis::total_length(account.parts.at(i)).count(), whole.count()) /
             100});
  sort_largest_first(parts, [](const auto& part) { return part.share; });
  return list_shares(parts, parts.size(), kLeastInOverview);
}

/// The innermost regions that each hold a tenth of the time.
std::string describe_host_regions(const Analysis& analysis, const analysis::HostAccount& account) {
  constexpr size_t kNameWidth = 40;
  const analysis::RegionTree& tree = analysis.regions();
  IdVector<analysis::RegionId, Nanos> own(tree.regions.size());
  for (const Interval time : account.steady) {
    for (Nanos at = time.start; at < time.end;) {
      const auto [region, until] = analysis.region_at(account.thread, at);
      add_to(own[region], std::min(until, time.end) - at);
      at = until;
    }
  }
  const Nanos whole = analysis::total_length(account.steady);
  std::vector<analysis::Origin::Part> places;
  for (size_t i = own.size(); i-- > 1;) {
    const auto id = id_at<analysis::RegionId>(i);
    if (own[id] < whole / 10) {
      add_to(own[tree.regions[id].parent], own[id]);
      continue;
    }
    const std::string name =
        fmt::format("\"{}\"", clip_to_width(printable(tree.name(id)), kNameWidth));
    analysis::Origin::Part* known = find_by(places, &analysis::Origin::Part::name, name);
    (known != nullptr ? *known : places.emplace_back(analysis::Origin::Part{name})).share +=
        analysis::percent(own[id].count(), whole.count()) / 100;
  }
  sort_largest_first(places, [](const auto& place) { return place.share; });
  return list_shares(places, kMostInOverview, kLeastInOverview);
}

std::string human_flops(double flops) {
  const auto [unit, letter] = flops >= 1e12  ? std::pair(1e12, 'T')
                              : flops >= 1e9 ? std::pair(1e9, 'G')
                                             : std::pair(1e6, 'M');
  return fmt::format("{:.{}f} {}FLOP", flops / unit,
                     flops >= 100 * unit  ? 0
                     : flops >= 10 * unit ? 1
                                          : 2,
                     letter);
}

std::string describe_utilization(const analysis::FlopUtilization& use,
                                 const analysis::Diagnosis& diagnosis) {
  const double steps = diagnosis.steps ? static_cast<double>(diagnosis.steps->timed().size()) : 1;
  const std::string rate =
      fmt::format("{}{} {}, at {}/s{}", use.is_lower_bound ? "at least " : "",
                  human_flops(use.flops / steps), diagnosis.steps ? "a step" : "in all",
                  human_flops(use.flops_per_second_and_gpu()), use.gpus > 1 ? " a GPU" : "");
  const std::optional<double> share = use.percent();
  if (!share) return rate + "; --peak-tflops gives the utilisation";
  return fmt::format("{}: model FLOP utilisation {}{:.{}f}% of {}/s{}", rate,
                     use.is_lower_bound ? "at least " : "", *share, *share < 1 ? 2 : 1,
                     human_flops(use.peak),
                     use.type.empty() ? "" : fmt::format(" in {}", use.type));
}

/// Those of a Jetson's that were used. While they work, an idle GPU may be waiting for them.
std::string describe_engines(const Trace& trace) {
  std::vector<std::string> parts;
  // An engine may have no samples until it is first on.
  std::map<GpuId, size_t> samples;
  for (const Counter& metric : trace.gpu_metrics)
    samples[metric.gpu] = std::max(samples[metric.gpu], metric.samples.size());
  for (const Counter& metric : trace.gpu_metrics) {
    for (const JetsonEngine& engine : kJetsonEngines) {
      const std::string_view name = name_of(engine.powered.value_or(engine.clock));
      if (trace.strings[metric.name] != name) continue;
      const auto on =
          std::ranges::count_if(metric.samples, [](auto& one) { return one.value > 0; });
      if (on > 0)
        parts.push_back(fmt::format("{} in {:.0f}%", name.substr(0, name.find(' ')),
                                    std::max(analysis::percent(on, samples[metric.gpu]), 1.0)));
    }
  }
  return parts.empty() ? "" : join(parts, ", ") + " of samples";
}

/// Of a trace that has calls into them.
std::string describe_codec_loads(const Trace& trace) {
  std::vector<std::string> parts;
  for (const auto& [noun, metric] : {std::pair("decoder", Metric::kDecoderUtilization),
                                     std::pair("encoder", Metric::kEncoderUtilization)}) {
    if (const auto load = analysis::codec_load(trace, metric, analysis::codec_span(trace)))
      parts.push_back(fmt::format("{} load {:.0f}%", noun, *load));
  }
  return join(parts, ", ");
}

}  // namespace

std::vector<std::pair<std::string_view, std::string>> DiagnosisReport::overview() const {
  const Trace& trace = analysis.trace();
  std::vector<std::pair<std::string_view, std::string>> items;
  const auto add = [&](std::string_view label, std::string_view lead, const std::string& text) {
    if (!text.empty()) items.emplace_back(label, std::string(lead) + text);
  };
  if (diagnosis.frames) items = frame_overview(*diagnosis.frames);
  if (const auto& host = diagnosis.host) {
    add("Host",
        fmt::format("thread {} of process {}: ", trace.threads[host->thread].tid,
                    trace.process_of(host->thread).pid),
        describe_host_parts(*host));
    if (model.modules.empty()) add("Ranges", "", describe_host_regions(analysis, *host));
  }
  add("Modules",
      diagnosis.host ? "" : "of GPU time: ", list_shares(model.modules, kMostInOverview, 0));
  add("Python",
      diagnosis.host ? "" : "of idle time: ", list_shares(model.lines, kMostInOverview, 0));
  if (const std::string lines = list_shares(model.other_lines, kMostInOverview, 0); !lines.empty())
    add("Others", "of other threads' work: ",
        lines + ((diagnosis.steps && diagnosis.steps->is_named) ||
                         find_by(diagnosis.findings, &analysis::Finding::id,
                                 analysis::kTailLatencyId) != nullptr
                     ? ""
                     : ". An NVTX range around each request or task would show which are slow"));
  if (model.utilization) add("FLOPs", "", describe_utilization(*model.utilization, diagnosis));
  add("Codecs", "", describe_codec_loads(trace));
  add("Engines", "powered: ", describe_engines(trace));
  append(items, energy_overview(trace, diagnosis, energy));
  return items;
}

}  // namespace gpuprof::output
