// Any file, through every importer, report and export. An Error is the right answer to bad input.

#include <fcntl.h>

#include "gpuprof/error.h"
#include "output/reports/report.h"
#include "output/tables/format.h"
#include "output/timeline/formats.h"
#include "storage/import/import.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace gpuprof;
  static const ScratchFolder kScratch;
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  // That would start nsys.
  if (bytes.starts_with("NVIDIA")) return 0;
  File::open(kScratch / "input", O_WRONLY | O_CREAT | O_TRUNC).write(bytes);
  try {
    const Trace trace = storage::load_trace(kScratch / "input", kEverything);
    const analysis::Analysis analysis(trace);
    StringSink sink;
    for (const output::Report& report : output::all_reports()) {
      const std::array tables = {output::NamedTable{"", "", report.run(analysis, {})}};
      output::write_tables(tables,
                           {size % 2 == 0 ? output::Format::kColumn : output::Format::kJson}, sink);
    }
    for (const char* name : {"json", "perfetto", "nsys2json"})
      output::find_export_format(name).write(analysis, {}, sink);
  } catch (const Error&) {
  }
  return 0;
}
