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
    const Trace trace = load_trace(kScratch / "input", kEverything);
    const Analysis analysis(trace);
    StringSink sink;
    for (const Report& report : all_reports()) {
      const std::array tables = {NamedTable{"", "", report.run(analysis, {})}};
      write_tables(tables, {size % 2 == 0 ? Format::kColumn : Format::kJson}, sink);
    }
    for (const char* name : {"json", "perfetto", "nsys2json"})
      find_export_format(name).write(analysis, {}, sink);
  } catch (const Error&) {
  }
  return 0;
}
