#include <map>

#include "analysis/core/library_use.h"
#include "analysis/selection/idle_selection.h"
#include "base/json_cursor.h"
#include "base/text.h"
#include "output/reports/registry.h"
#include "output/reports/summary_table.h"

namespace gpuprof::output::reports {
namespace {

/// What the calls of one row add up to.
struct LibraryTotals {
  int64_t calls = 0;
  Nanos cpu_time{};
  int64_t kernels = 0;
  Nanos gpu_time{};

  void add(const Trace& trace, const analysis::LibraryUse& use) {
    ++calls;
    cpu_time = saturating_sum(cpu_time, analysis::counted_time(trace, use.thread, use.time));
    kernels += use.kernels;
    gpu_time = saturating_sum(gpu_time, use.gpu_time);
  }

  static std::vector<Column> columns_after(std::vector<Column> columns) {
    using enum ColumnType;
    columns.insert(columns.end(), {{"Calls", kCount},
                                   {"CPU Time", kDuration},
                                   {"Avg CPU Time", kDuration, 2},
                                   {"Kernels", kCount, 1},
                                   {"GPU Time", kDuration}});
    return columns;
  }

  void fill(Row& row) const {
    row.add(calls, cpu_time, static_cast<double>(cpu_time.count()) / static_cast<double>(calls),
            kernels, gpu_time);
  }
};

/// Most GPU time first, and then most CPU time.
template <class Key, class Totals>
std::vector<std::pair<Key, Totals>> by_library_cost(const std::map<Key, Totals>& groups) {
  std::vector<std::pair<Key, Totals>> rows(groups.begin(), groups.end());
  std::stable_sort(rows.begin(), rows.end(), [](const auto& a, const auto& b) {
    return std::pair(a.second.gpu_time, a.second.cpu_time) >
           std::pair(b.second.gpu_time, b.second.cpu_time);
  });
  return rows;
}

Table summarize_library(const Analysis& analysis, std::string_view domain, LibraryCallKind kind) {
  std::map<StringId, LibraryTotals> groups;
  for (const analysis::LibraryUse& use : analysis::find_library_use(analysis, domain, kind))
    groups[use.name].add(analysis.trace(), use);
  return make_table(LibraryTotals::columns_after({{"Name"}}), by_library_cost(groups),
                    [&trace = analysis.trace()](const auto& group, Row& row) {
                      row.add(trace.strings[group.first]);
                      group.second.fill(row);
                    });
}

/// The members of a payload, by the names that NCCL's schemas give them.
struct NcclPayload {
  /// The same on all its ranks.
  std::string_view communicator;
  std::optional<int64_t> bytes;
  std::optional<int64_t> ranks;

  explicit NcclPayload(std::string_view json) {
    JsonCursor cursor(json);
    try {
      cursor.members([&](std::string_view key) {
        const std::string_view value = cursor.scalar();
        if (key == "NCCL communicator ID" && value != "0") communicator = value;
        if (key == "Message size [bytes]") bytes = parse_integer(value);
        if (key == "No. of ranks") ranks = parse_integer(value);
      });
    } catch (const JsonCursor::Incomplete&) {
      bytes = ranks = std::nullopt;
    } catch (const JsonCursor::Malformed&) {
      bytes = ranks = std::nullopt;
    }
  }
};

/// Only the call that made a communicator gives its size. A selection keeps all strings, so that
/// call need not be in it.
std::map<std::string_view, int64_t> communicator_sizes(const Trace& trace) {
  std::map<std::string_view, int64_t> sizes;
  for (const StringId id : trace.strings.ids()) {
    if (!trace.strings[id].starts_with('{') || !contains(trace.strings[id], "No. of ranks"))
      continue;
    const NcclPayload payload(trace.strings[id]);
    if (payload.ranks && !payload.communicator.empty())
      sizes[payload.communicator] = *payload.ranks;
  }
  return sizes;
}

struct NcclTotals : LibraryTotals {
  int64_t calls_with_bytes = 0;
  int64_t bytes = 0;
};

}  // namespace

Table cublas_sum(const Analysis& analysis, const ReportOptions& /*options*/) {
  return summarize_library(analysis, kCublasDomain, LibraryCallKind::kCublas);
}

Table cudnn_sum(const Analysis& analysis, const ReportOptions& /*options*/) {
  return summarize_library(analysis, kCudnnDomain, LibraryCallKind::kCudnn);
}

Table nccl_sum(const Analysis& analysis, const ReportOptions& /*options*/) {
  const Trace& trace = analysis.trace();
  const auto sizes = communicator_sizes(trace);
  std::map<std::pair<StringId, std::optional<int64_t>>, NcclTotals> groups;
  for (const analysis::LibraryUse& use :
       analysis::find_library_use(analysis, kNcclDomain, std::nullopt)) {
    NcclPayload payload(use.json == StringId{} ? "{}" : trace.strings[use.json]);
    if (const auto size = sizes.find(payload.communicator); size != sizes.end())
      payload.ranks = size->second;
    NcclTotals& totals = groups[{use.name, payload.ranks}];
    totals.add(trace, use);
    if (payload.bytes < 0) continue;
    ++totals.calls_with_bytes;
    totals.bytes += std::min(*payload.bytes, INT64_MAX - totals.bytes);
  }
  using enum ColumnType;
  return make_table(LibraryTotals::columns_after(
                        {{"Name"}, {"Ranks", kCount}, {"Bytes", kBytes}, {"Avg Bytes", kBytes, 3}}),
                    by_library_cost(groups), [&trace](const auto& group, Row& row) {
                      const NcclTotals& totals = group.second;
                      row.add(trace.strings[group.first.first], group.first.second);
                      totals.calls_with_bytes == 0
                          ? row.add_missing(2)
                          : row.add(totals.bytes, totals.bytes / totals.calls_with_bytes);
                      totals.fill(row);
                    });
}

}  // namespace gpuprof::output::reports
