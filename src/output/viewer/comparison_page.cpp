#include "base/json/json.h"
#include "output/verdicts/ci_reports.h"
#include "output/verdicts/elapsed_text.h"
#include "output/viewer/page.h"

namespace gpuprof::output {
namespace {

/// Numbers what the waterfall and the strips draw, so that they paint each thing alike.
class DrawnComponents {
 public:
  size_t number_of(const analysis::Component& whole) {
    const auto [entry, is_new] = numbers_.try_emplace(whole, numbers_.size());
    if (is_new) json_.push_back({{"label", component_name(whole)}, {"paint", paint_of(whole)}});
    return entry->second;
  }
  const Json& json() const { return json_; }

 private:
  /// Kernels and regions have several, which the viewer gives to the largest.
  static std::string_view paint_of(const analysis::Component& whole) {
    switch (whole.activity) {
      case analysis::Activity::kKernel: return "kernel";
      case analysis::Activity::kCommunication: return "communication";
      case analysis::Activity::kCopy: return "copy";
      case analysis::Activity::kHost: return "range";
      default: return analysis::kIdleCauses.at(index_of(whole.idle_cause)).key;
    }
  }

  std::map<analysis::Component, size_t> numbers_;
  Json json_ = Json::array();
};

Json strip_json(const analysis::Strip& strip, DrawnComponents& drawn) {
  const auto column_json = [&](const std::map<uint32_t, int64_t>& column) {
    std::vector<std::pair<uint32_t, int64_t>> shares(column.begin(), column.end());
    sort_with(shares, [&](auto& a, auto& b) {
      return strip.components[a.first] < strip.components[b.first];
    });
    return json_array(shares, [&](const auto& share) {
      return Json::array({drawn.number_of(strip.components[share.first]), share.second});
    });
  };
  return {{"duration", strip.duration}, {"columns", json_array(strip.columns, column_json)}};
}

}  // namespace

void write_comparison_page(const analysis::Comparison& comparison,
                           const std::vector<std::string>& failures, Sink& sink) {
  constexpr size_t kCausesInWaterfall = 10;
  const analysis::ElapsedChange& elapsed = comparison.elapsed;
  DrawnComponents drawn;
  Json waterfall =
      json_array(main_causes(elapsed, kCausesInWaterfall), [&](const CauseLine& line) -> Json {
        const bool is_rest = line.cause == nullptr;
        return {{"label", line.name},
                {"name", is_rest ? line.name : cause_name(*line.cause, Spelling::kFull)},
                {"change", line.change},
                {"component", is_rest ? Json() : Json(drawn.number_of(line.cause->component))}};
      });
  Json strips = {strip_json(elapsed.base.period->strip, drawn),
                 strip_json(elapsed.next.period->strip, drawn)};
  Json tables = json_array(comparison_tables(comparison), [](const NamedTable& named) -> Json {
    return {{"title", named.title}, {"table", page_table(named.table)}};
  });
  Page().write(json_text({{"page", "diff"},
                          {"headline", elapsed_headline(elapsed)},
                          {"failures", failures},
                          {"summary", changes_summary(comparison)},
                          {"comparison", comparison_json(comparison)},
                          {"components", drawn.json()},
                          {"waterfall", std::move(waterfall)},
                          {"strips", std::move(strips)},
                          {"tables", std::move(tables)}}),
               sink);
}

}  // namespace gpuprof::output
