#pragma once

#include <map>
#include <string>
#include <vector>

#include "analysis/diagnosis/idle.h"

namespace gpuprof::analysis {

/// A moment with several of these goes to the first.
enum class Activity : uint8_t { kKernel, kCommunication, kCopy, kIdle, kHost };

/// Something that elapsed time is spent on.
struct Component {
  Activity activity{};
  /// Such as "gemm kernels" or "idle, host working". Empty for what stands alone.
  std::string group = {};
  /// A kernel, a kind of copy, or a region's path. The same whichever tool made the trace.
  std::string key = {};
  IdleCause idle_cause = IdleCause::kUnknown;

  auto operator<=>(const Component&) const = default;
  /// What it is counted under.
  Component whole() const { return {activity, group, group.empty() ? key : "", idle_cause}; }
};

/// Tools demangle in ways of their own, so an operation's key is our spelling, which is also
/// PyTorch's.
std::string op_key(std::string_view mangled, std::string_view name);

/// In nanoseconds.
struct ComponentTime {
  /// As the reports spell the key.
  std::string name = {};
  /// Its part of the elapsed time.
  double exposed = 0;
  /// That, and the time for which it ran beside other work.
  double summed = 0;
};

using Breakdown = std::map<Component, ComponentTime>;

/// A stretch of the timeline in equal columns, to draw.
struct Strip {
  static constexpr size_t kColumns = 300;

  Nanos duration{};
  /// Each is whole().
  std::vector<Component> components;
  /// For each column, the time of each component that is in it, by number.
  std::vector<std::map<uint32_t, int64_t>> columns;
};

/// A run or a step. The exposed times add up to `time`.
struct Period {
  double time = 0;
  Breakdown breakdown;
  Strip strip;
  /// Whose it is, in a job of several.
  std::optional<int64_t> rank;
};

/// A stretch of the timeline, and how much it counts.
struct WeightedTime {
  Interval time;
  double weight = 1;
};

/// Weights that add up to one, and make the weighted mean of the values `middle`, or the value
/// nearest to it. They lie on the quarter of the values to each side, so that a blend of
/// breakdowns is steadier than that of the median alone.
std::vector<double> weights_around(const std::vector<double>& values, double middle);

/// Adds up the pieces of a timeline into several periods at once.
class PeriodMeter {
 public:
  /// `windows` are in order and do not overlap. The period's strip is of `shown`.
  void measure(Period& period, std::vector<WeightedTime> windows, Interval shown);

  uint32_t number_of(const Component& component, std::string name);
  void add_exposed(uint32_t component, Interval time);
  void add_summed(uint32_t component, Interval time);

  /// Fills in the periods.
  void finish();

 private:
  struct Gauge {
    Period* period = nullptr;
    std::vector<WeightedTime> windows;
    Interval shown;
    /// For each window, the weighted time of those before it.
    std::vector<double> earlier;
    size_t hint = 0;
    std::vector<double> exposed = {};
    std::vector<double> summed = {};

    double weigh(Interval time);
    void draw(uint32_t whole, Interval time) const;
  };
  struct Known {
    Component component;
    std::string name;
    /// In wholes_.
    uint32_t whole = 0;
  };

  std::vector<Gauge> gauges_;
  std::map<Component, uint32_t> numbers_;
  std::vector<Known> known_;
  std::map<Component, uint32_t> wholes_;
};

}  // namespace gpuprof::analysis
