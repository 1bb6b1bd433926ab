#include "analysis/selection/selection.h"
#include "base/text/text.h"
#include "model/names/names.h"

namespace gpuprof::analysis {
namespace {

template <class Id, class Value, class Matches, class Describe>
IdVector<Id, char> mark_wanted(size_t count, const std::vector<Value>& wanted,
                               std::string_view flag, Matches matches, Describe describe) {
  IdVector<Id, char> marks(count, static_cast<char>(wanted.empty()));
  for (const Value& value : wanted) {
    bool is_found = false;
    for (const Id id : marks.ids()) {
      if (matches(value, id)) marks[id] = static_cast<char>(is_found = true);
    }
    if (is_found) continue;
    StringPool seen;
    std::vector<std::string> known;
    for (const Id id : marks.ids()) {
      const std::string text = describe(id);
      if (index_of(seen.intern(text)) > known.size()) known.push_back(text);
    }
    const std::string near =
        std::is_integral_v<Value> ? "" : suggestion(fmt::format("{}", value), known);
    constexpr size_t kShown = 8;
    if (known.size() > kShown) known.resize(kShown + 1), known.back() = "...";
    fail("{} '{}' matches nothing{}", flag, value,
         near.empty() ? "; the trace has " + (known.empty() ? "none" : join(known, ", ")) : near);
  }
  return marks;
}

}  // namespace

IdVector<GpuId, char> mark_devices(const Trace& trace, const std::vector<int64_t>& numbers) {
  return mark_wanted<GpuId>(
      trace.gpus.size(), numbers, "--device",
      [&](int64_t number, GpuId id) { return trace.gpus[id].number == number; },
      [&](GpuId id) { return std::to_string(trace.gpus[id].number); });
}

int64_t rank_of_unranked(const Trace& trace) {
  return find_by(trace.processes, &Process::rank, 0) != nullptr ? kNoRank : 0;
}

IdVector<ProcessId, char> mark_processes(const Trace& trace, const Selection& selection) {
  const auto& processes = trace.processes;
  auto marks = mark_wanted<ProcessId>(
      processes.size(), selection.processes, "--process",
      [&](const std::string& wanted, ProcessId id) {
        return parse_integer(wanted) == processes[id].pid ||
               matches_glob(wanted, trace.strings[processes[id].name]);
      },
      [&](ProcessId id) {
        return fmt::format("{} ({})", processes[id].pid, trace.strings[processes[id].name]);
      });
  const int64_t fallback = rank_of_unranked(trace);
  const auto ranks = mark_wanted<ProcessId>(
      processes.size(), selection.ranks, "--rank",
      [&](int64_t wanted, ProcessId id) { return processes[id].rank.value_or(fallback) == wanted; },
      [&](ProcessId id) { return std::to_string(processes[id].rank.value_or(0)); });
  for (const ProcessId id : marks.ids()) marks[id] &= ranks[id];
  return marks;
}

RegionMarks mark_regions(const Trace& trace, const std::vector<std::string>& patterns,
                         std::string_view flag) {
  if (patterns.empty())
    return {IdVector<RangeId, char>(trace.ranges.size(), 1),
            std::vector<char>(trace.captured_ranges.size(), 1)};
  DenseIndex<std::array<StringId, 2>> labels;
  const auto label_of = [&](const auto& range) {
    return labels.insert({range.domain, range.name});
  };
  const auto of_ranges = mapped(trace.ranges, label_of);
  const auto of_captured = mapped(trace.captured_ranges, label_of);
  const auto folded = [&](uint32_t label) {
    return fold_pytorch_ids(trace.strings[labels[label][1]]);
  };
  const auto wanted = mark_wanted<uint32_t>(
      labels.size(), patterns, flag,
      [&](const std::string& pattern, uint32_t label) {
        const std::string_view name = trace.strings[labels[label][1]];
        return matches_glob(pattern, name) || matches_glob(pattern, folded(label)) ||
               pattern == fold_numbers(folded(label)) ||
               matches_glob(pattern, fmt::format("{}:{}", trace.strings[labels[label][0]], name));
      },
      folded);
  RegionMarks marks{{}, mapped(of_captured, [&](uint32_t label) { return wanted[label]; })};
  for (const uint32_t label : of_ranges) marks.ranges.add(wanted[label]);
  return marks;
}

Interval find_filter_range(const Trace& trace, std::string_view filter) {
  const auto is_whole_name = [&](const Range& range) {
    return trace.strings[range.name] == filter;
  };
  const size_t slash = std::any_of(trace.ranges.begin(), trace.ranges.end(), is_whole_name)
                           ? std::string_view::npos
                           : filter.rfind('/');
  const int64_t index =
      slash == std::string_view::npos ? -1 : parse_integer(filter.substr(slash + 1)).value_or(-1);
  const std::string wanted(filter.substr(0, index < 0 ? filter.size() : slash));
  DenseIndex<std::array<StringId, 2>> labels;
  const auto label_of = mapped(trace.ranges, [&](const Range& range) {
    return labels.insert({range.name, range.domain});
  });
  const auto spell = [&](uint32_t label) {
    const auto [name, domain] = labels[label];
    return fmt::format("{}{}{}", trace.strings[name], domain == StringId{} ? "" : "@",
                       trace.strings[domain]);
  };
  const auto marks = mark_wanted<uint32_t>(
      labels.size(), std::vector{wanted}, "--filter-nvtx",
      [&](const std::string& name, uint32_t label) { return name == spell(label); }, spell);
  std::vector<Interval> times;
  for (const RangeId id : trace.ranges.ids()) {
    if (marks[label_of[index_of(id)]] != 0) times.push_back(trace.ranges[id].time);
  }
  if (index >= std::ssize(times))
    fail("--filter-nvtx '{}' matches nothing; the trace has {} of '{}', counted from 0", filter,
         counted(times.size(), "instance"), wanted);
  sort_by(times, [](Interval time) { return time.start; });
  return times[std::max<int64_t>(index, 0)];
}

IdVector<StreamId, char> mark_streams(const Trace& trace, const Selection& selection) {
  const auto& streams = trace.streams;
  auto marks = mark_wanted<StreamId>(
      streams.size(), selection.streams, "--stream",
      [&](int64_t number, StreamId id) {
        return streams[id].number == number && number != kNotApplicable;
      },
      [&](StreamId id) {
        return streams[id].number == kNotApplicable ? "" : std::to_string(streams[id].number);
      });
  const auto devices = mark_devices(trace, selection.devices);
  for (const StreamId id : marks.ids()) marks[id] &= devices[streams[id].gpu];
  return marks;
}

IdVector<StringId, char> mark_kernel_names(const Trace& trace,
                                           const std::vector<std::string>& patterns) {
  if (patterns.empty()) return {};
  DenseIndex<StringId> names;
  for (const GpuOp& op : trace.ops) {
    if (op.kind == OpKind::kKernel) names.insert(op.name);
  }
  const auto base_name = [&](uint32_t name) {
    return std::string(kernel_base_name(trace.strings[names[name]]));
  };
  const auto kernels = mark_wanted<uint32_t>(
      names.size(), patterns, "--kernel",
      [&](const std::string& pattern, uint32_t name) {
        return matches_kernel(pattern, trace.strings[names[name]]);
      },
      base_name);

  IdVector<StringId, char> marks(trace.strings.size());
  for (const uint32_t name : kernels.ids()) marks[names[name]] = kernels[name];
  return marks;
}

}  // namespace gpuprof::analysis
