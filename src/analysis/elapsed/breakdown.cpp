#include "analysis/elapsed/breakdown.h"

namespace gpuprof::analysis {

std::vector<double> weights_around(const std::vector<double>& values, double middle) {
  const auto value_of = [&](uint32_t i) { return values[i]; };
  const std::vector<uint32_t> order = ids_by(values.size(), value_of);
  middle = std::clamp(middle, values[order.front()], values[order.back()]);
  const size_t quarter = (values.size() + 3) / 4;
  std::span lower(order.begin(), std::ranges::upper_bound(order, middle, {}, value_of));
  std::span upper(std::ranges::lower_bound(order, middle, {}, value_of), order.end());
  lower = lower.last(std::min(lower.size(), quarter));
  upper = upper.first(std::min(upper.size(), quarter));
  const auto mean_of = [&](std::span<const uint32_t> part) {
    double sum = 0;
    for (const uint32_t i : part) sum += values[i];
    return sum / static_cast<double>(part.size());
  };
  const double spread = mean_of(upper) - mean_of(lower);
  const double on_upper = spread > 0 ? std::clamp((middle - mean_of(lower)) / spread, 0., 1.) : 0.5;
  std::vector<double> weights(values.size());
  for (const uint32_t i : lower) weights[i] += (1 - on_upper) / static_cast<double>(lower.size());
  for (const uint32_t i : upper) weights[i] += on_upper / static_cast<double>(upper.size());
  return weights;
}

void PeriodMeter::measure(Period& period, std::vector<WeightedTime> windows, Interval shown) {
  std::erase_if(windows, [](const WeightedTime& window) { return window.weight == 0; });
  std::vector<double> earlier;
  for (const WeightedTime& window : windows) {
    earlier.push_back(period.time);
    period.time += window.weight * static_cast<double>(window.time.duration().count());
  }
  period.strip.duration = shown.duration();
  period.strip.columns.resize(Strip::kColumns);
  gauges_.push_back({&period, std::move(windows), shown, std::move(earlier)});
}

uint32_t PeriodMeter::number_of(const Component& component, std::string name) {
  const auto [entry, is_new] = numbers_.try_emplace(component, known_.size());
  if (!is_new) return entry->second;
  const uint32_t whole = wholes_.try_emplace(component.whole(), wholes_.size()).first->second;
  known_.push_back({component, std::move(name), whole});
  for (Gauge& gauge : gauges_) {
    gauge.exposed.push_back(0);
    gauge.summed.push_back(0);
  }
  return entry->second;
}

double PeriodMeter::Gauge::weigh(Interval time) {
  const auto part_of = [&](size_t i) {
    return windows[i].weight *
           static_cast<double>(windows[i].time.clipped_to(time).duration().count());
  };
  // Most pieces lie in the same window as the last.
  if (hint < windows.size() && windows[hint].time.contains(time)) return part_of(hint);
  hint = partition_point_near(
      windows, hint, [&](const WeightedTime& window) { return window.time.end <= time.start; });
  if (hint == windows.size() || windows[hint].time.start >= time.end) return 0;
  const size_t last =
      partition_point_near(
          windows, hint, [&](const WeightedTime& window) { return window.time.start < time.end; }) -
      1;
  if (last == hint) return part_of(hint);
  return part_of(hint) + (earlier[last] - earlier[hint + 1]) + part_of(last);
}

void PeriodMeter::Gauge::draw(uint32_t whole, Interval time) const {
  time = time.clipped_to(shown);
  if (time.start >= time.end) return;
  const double width = static_cast<double>(shown.duration().count()) / Strip::kColumns;
  auto column =
      static_cast<size_t>(static_cast<double>((time.start - shown.start).count()) / width);
  for (; time.start < time.end && column < Strip::kColumns; ++column) {
    const Nanos edge(static_cast<int64_t>(width * static_cast<double>(column + 1)));
    const Nanos until = std::clamp(shown.start + edge, time.start, time.end);
    if (until > time.start) period->strip.columns[column][whole] += (until - time.start).count();
    time.start = until;
  }
}

void PeriodMeter::add_exposed(uint32_t component, Interval time) {
  if (time.start >= time.end) return;
  for (Gauge& gauge : gauges_) {
    gauge.exposed[component] += gauge.weigh(time);
    gauge.draw(known_[component].whole, time);
  }
}

void PeriodMeter::add_summed(uint32_t component, Interval time) {
  for (Gauge& gauge : gauges_) gauge.summed[component] += gauge.weigh(time);
}

void PeriodMeter::finish() {
  for (const Gauge& gauge : gauges_) {
    for (size_t i = 0; i < known_.size(); ++i) {
      const double summed = std::max(gauge.summed[i], gauge.exposed[i]);
      if (summed > 0)
        gauge.period->breakdown[known_[i].component] = {known_[i].name, gauge.exposed[i], summed};
    }
    gauge.period->strip.components.resize(wholes_.size());
    for (const auto& [whole, number] : wholes_) gauge.period->strip.components[number] = whole;
  }
}

}  // namespace gpuprof::analysis
