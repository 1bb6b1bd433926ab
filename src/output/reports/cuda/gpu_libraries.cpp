#include <map>

#include "analysis/core/library_use.h"
#include "analysis/selection/selection.h"
#include "base/json/json_cursor.h"
#include "base/text/text.h"
#include "output/reports/registry.h"

namespace gpuprof::output::reports {
namespace {

/// The members of a payload, by the names that NCCL's schemas give them.
struct NcclPayload {
  /// The same on all its ranks.
  std::string_view communicator;
  std::optional<int64_t> bytes;
  std::optional<int64_t> ranks;

  NcclPayload() = default;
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

/// What the calls of one name, and for NCCL one number of ranks, add up to.
struct LibraryTotals {
  int64_t calls = 0;
  Nanos cpu_time{};
  int64_t kernels = 0;
  Nanos gpu_time{};
  int64_t calls_with_bytes = 0;
  int64_t bytes = 0;
};

Table summarize_library(const Analysis& analysis, std::string_view domain,
                        std::optional<LibraryCallKind> kind) {
  using Key = std::pair<StringId, std::optional<int64_t>>;
  const Trace& trace = analysis.trace();
  const bool is_nccl = domain == kNcclDomain;
  const auto sizes = is_nccl ? communicator_sizes(trace) : std::map<std::string_view, int64_t>();
  std::map<Key, LibraryTotals> groups;
  for (const analysis::LibraryUse& use : analysis::find_library_use(analysis, domain, kind)) {
    NcclPayload payload =
        is_nccl && use.json != StringId{} ? NcclPayload(trace.strings[use.json]) : NcclPayload();
    if (const int64_t* size = find_value(sizes, payload.communicator)) payload.ranks = *size;
    LibraryTotals& totals = groups[{use.name, payload.ranks}];
    ++totals.calls;
    add_to(totals.cpu_time, analysis::counted_time(trace, use.thread, use.time));
    totals.kernels += use.kernels;
    add_to(totals.gpu_time, use.gpu_time);
    if (payload.bytes < 0) continue;
    ++totals.calls_with_bytes;
    add_to(totals.bytes, *payload.bytes);
  }
  std::vector<std::pair<Key, LibraryTotals>> rows(groups.begin(), groups.end());
  sort_largest_first(rows, [](const auto& group) {
    return std::pair(group.second.gpu_time, group.second.cpu_time);
  });

  std::vector<Column> columns = {{"Name"},
                                 {"Calls", kCount},
                                 {"CPU Time", kDuration},
                                 {"Avg CPU Time", kDuration, 2},
                                 {"Kernels", kCount, 1},
                                 {"GPU Time", kDuration}};
  if (is_nccl)
    columns.insert(columns.begin() + 1,
                   {{"Ranks", kCount}, {"Bytes", kBytes}, {"Avg Bytes", kBytes, 3}});
  return make_table(columns, std::move(rows), [&trace, is_nccl](auto& group, Row& row) {
    const auto& [key, totals] = group;
    row.add(trace.strings[key.first]);
    if (is_nccl) {
      row.add(key.second);
      totals.calls_with_bytes == 0 ? row.add_missing(2)
                                   : row.add(totals.bytes, totals.bytes / totals.calls_with_bytes);
    }
    row.add(totals.calls, totals.cpu_time,
            static_cast<double>(totals.cpu_time.count()) / static_cast<double>(totals.calls),
            totals.kernels, totals.gpu_time);
  });
}

}  // namespace

Table cublas_sum(const Analysis& analysis, const ReportOptions& /*options*/) {
  return summarize_library(analysis, kCublasDomain, LibraryCallKind::kCublas);
}

Table cudnn_sum(const Analysis& analysis, const ReportOptions& /*options*/) {
  return summarize_library(analysis, kCudnnDomain, LibraryCallKind::kCudnn);
}

Table nccl_sum(const Analysis& analysis, const ReportOptions& /*options*/) {
  return summarize_library(analysis, kNcclDomain, std::nullopt);
}

}  // namespace gpuprof::output::reports
