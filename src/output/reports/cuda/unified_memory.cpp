// nsys's two reports on unified memory. The odd spellings of the headers are its own.

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "output/reports/registry.h"

namespace gpuprof::output::reports {
namespace {

/// What never happened is missing, as in nsys.
struct PageActivity {
  std::optional<int64_t> to_device;
  std::optional<int64_t> to_host;
  std::optional<int64_t> cpu_faults;
  std::optional<int64_t> gpu_faults;
  Nanos time{};

  std::optional<double> bytes_per_second() const {
    if (time <= Nanos(0)) return std::nullopt;
    // nsys divides whole numbers first, and so has zero from one second on.
    const double per_second = 1e9 / static_cast<double>(time.count());
    return static_cast<double>(saturating_sum(to_device.value_or(0), to_host.value_or(0))) *
           (per_second >= 1 ? std::floor(per_second) : per_second);
  }
};

void count_in(std::optional<int64_t>& sum, int64_t amount) {
  sum = saturating_sum(sum.value_or(0), amount);
}

/// `entry_for(address)` gives where to add each migration and fault.
void add_page_activity(const Trace& trace, auto entry_for) {
  for (const GpuOp& op : trace.ops) {
    if (!is_migration(trace, op)) continue;
    const Transfer& copy = trace.transfer(op);
    if (copy.kind == CopyKind::kUnifiedDeviceToDevice) continue;
    PageActivity& page = entry_for(copy.address);
    count_in(copy.kind == CopyKind::kUnifiedHostToDevice ? page.to_device : page.to_host,
             copy.bytes);
    add_to(page.time, op.time.duration());
  }
  for (const Kind* kind : {&kCpuFault, &kGpuFault}) {
    trace.for_each<PageFault>(*kind, [&](const PageFault& fault) {
      PageActivity& page = entry_for(fault.address);
      count_in(fault.gpu == kNone<GpuId> ? page.cpu_faults : page.gpu_faults, fault.count);
    });
  }
}

std::string address_label(uint64_t address) { return fmt::format("0x{:X}", address); }

}  // namespace

Table um_sum(const Analysis& analysis, const ReportOptions& options) {
  std::map<uint64_t, PageActivity> pages;
  add_page_activity(analysis.trace(),
                    [&pages](uint64_t address) -> PageActivity& { return pages[address]; });
  std::vector<std::pair<uint64_t, PageActivity>> rows(pages.begin(), pages.end());
  sort_largest_first(rows, [](auto& item) { return item.second.bytes_per_second(); });
  const size_t all = rows.size();
  if (options.rows > 0) rows.resize(std::min(all, options.rows));
  const std::vector<Column> columns = {{"Virtual Address"},
                                       {"HtoD Migration size", kMegabytes},
                                       {"DtoH Migration size", kMegabytes},
                                       {"CPU Page Faults", kCount},
                                       {" GPU Page Faults", kCount},
                                       {"Migration Throughput", kRate}};
  Table table = make_table(columns, std::move(rows), [](const auto& item, Row& row) {
    const PageActivity& page = item.second;
    row.add(address_label(item.first), page.to_device, page.to_host, page.cpu_faults,
            page.gpu_faults, page.bytes_per_second());
  });
  if (all > table.row_count)
    table.note = fmt::format("Not shown: {} (um_sum:rows=0).",
                             counted(all - table.row_count, "address", "addresses"));
  return table;
}

Table um_total_sum(const Analysis& analysis, const ReportOptions& /*options*/) {
  PageActivity total;
  uint64_t lowest = UINT64_MAX;
  uint64_t highest = 0;
  add_page_activity(analysis.trace(), [&](uint64_t address) -> PageActivity& {
    lowest = std::min(lowest, address);
    highest = std::max(highest, address);
    return total;
  });
  const std::vector<Column> columns = {{"Total HtoD Migration Size", kMegabytes},
                                       {"Total DtoH Migration Size", kMegabytes},
                                       {"Total CPU Page Faults", kCount},
                                       {"Total GPU PageFaults", kCount},
                                       {"Minimum Virtual Address"},
                                       {"Maximum Virtual Address"}};
  return make_table(columns, std::vector(lowest <= highest ? 1 : 0, total),
                    [lowest, highest](const PageActivity& sum, Row& row) {
                      row.add(sum.to_device, sum.to_host, sum.cpu_faults, sum.gpu_faults,
                              address_label(lowest), address_label(highest));
                    });
}

}  // namespace gpuprof::output::reports
