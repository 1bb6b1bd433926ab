#include <algorithm>
#include <map>

#include "output/reports/registry.h"

namespace gpuprof::output::reports {
namespace {

struct Route {
  CopyKind kind;
  MemoryKind source;
  MemoryKind destination;
  /// -1 for the host, or if the trace does not say.
  int64_t source_device;
  int64_t destination_device;
  auto operator<=>(const Route&) const = default;
};

struct Traffic {
  int64_t copies = 0;
  int64_t bytes = 0;
  Nanos time{};
  std::optional<double> peak;
};

Route route_of(const Transfer& copy, const Stream& stream) {
  const std::string_view direction = label(copy.kind);
  const auto device = [&](int32_t stated, bool is_host) -> int64_t {
    const bool is_unknown = copy.kind == CopyKind::kPeerToPeer || copy.kind == CopyKind::kUnknown;
    return is_host ? -1 : stated >= 0 || is_unknown ? int64_t{stated} : int64_t{stream.device};
  };
  return {copy.kind, copy.source, copy.destination,
          device(copy.source_device, direction.find("Host-to") != std::string_view::npos),
          device(copy.destination_device, direction.ends_with("Host"))};
}

std::optional<double> bytes_per_second(int64_t bytes, Nanos time) {
  return time > Nanos(0) ? std::optional(static_cast<double>(bytes) /
                                         std::chrono::duration<double>(time).count())
                         : std::nullopt;
}

}  // namespace

Table transfers(const Analysis& analysis, const ReportOptions& /*options*/) {
  const Trace& trace = analysis.trace();
  std::map<Route, Traffic> routes;
  for (const GpuOp& op : trace.ops) {
    if (op.kind != OpKind::kCopy) continue;
    const Transfer& copy = trace.transfer(op);
    Traffic& traffic = routes[route_of(copy, trace.streams[op.stream])];
    ++traffic.copies;
    add_to(traffic.bytes, copy.bytes);
    add_to(traffic.time, op.time.duration());
    traffic.peak = std::max(traffic.peak, bytes_per_second(copy.bytes, op.time.duration()));
  }
  std::vector<std::pair<Route, Traffic>> rows(routes.begin(), routes.end());
  sort_largest_first(rows, [](auto& item) { return item.second.time; });
  const std::vector<Column> columns = {{"Direction"},
                                       {"Src Memory"},
                                       {"Dst Memory", kText, 1},
                                       {"Src Device", kId, 2},
                                       {"Dst Device", kId, 2},
                                       {"Count", kCount, 3},
                                       {"Bytes", kBytes},
                                       {"Total Time", kDuration},
                                       {"Bandwidth", kRate},
                                       {"Peak Bandwidth", kRate, 4}};
  return make_table(columns, std::move(rows), [](const std::pair<Route, Traffic>& item, Row& row) {
    const auto& [route, traffic] = item;
    row.add(label(route.kind), label(route.source), label(route.destination));
    for (const int64_t device : {route.source_device, route.destination_device})
      row.add_if(device >= 0, device);
    row.add(traffic.copies, traffic.bytes, traffic.time,
            bytes_per_second(traffic.bytes, traffic.time), traffic.peak);
  });
}

}  // namespace gpuprof::output::reports
