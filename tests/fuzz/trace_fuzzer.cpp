// Any file, through every importer, report and export, and through selection, merging, diagnosis
// and saving. An Error is the right answer to bad input.

#include <fcntl.h>

#include "analysis/selection/selection.h"
#include "base/json/json.h"
#include "gpuprof/error.h"
#include "output/reports/report.h"
#include "output/tables/format.h"
#include "output/timeline/formats.h"
#include "output/verdicts/diagnosis_report.h"
#include "storage/import/import.h"
#include "storage/trace_file/trace_writer.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace gpuprof;
  static const ScratchFolder kScratch;
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  // That would start nsys.
  if (bytes.starts_with("NVIDIA")) return 0;
  File::open(kScratch / "input", O_WRONLY | O_CREAT | O_TRUNC).write(bytes);
  const std::string path = kScratch / "input";
  const auto attempt = [](auto step) {
    try {
      step();
    } catch (const Error&) {
    }
  };
  const auto show = [size](const Trace& trace) {
    const analysis::Analysis analysis(trace);
    StringSink sink;
    for (const output::Report& report : output::all_reports()) {
      const std::array tables = {
          output::NamedTable{"", "", output::ReportRequest(report.name).run(analysis)}};
      output::write_tables(tables,
                           {size % 2 == 0 ? output::Format::kColumn : output::Format::kJson}, sink);
    }
    for (const char* name : {"json", "perfetto", "nsys2json"})
      output::find_export_format(name).write(analysis, {}, sink);
    output::DiagnosisReport(analysis).json();
  };
  const auto save = [](Reader& reader) {
    storage::save_trace(reader, File::open(kScratch / "saved", O_RDWR | O_CREAT | O_TRUNC));
    storage::load_traces({kScratch / "saved"}, kEverything);
  };
  // The input's bytes choose the selection, so that mutation reaches every kind of it.
  const size_t choice = hash_bytes(data, size);
  analysis::Selection selection;
  if (choice % 2 == 0) selection.window = {Nanos(choice % 4096), Nanos(choice % (1 << 30))};
  if (choice % 3 == 0) selection.regions = {"*"};
  if (choice % 5 == 0) selection.warm_up = {"*", 1};
  if (choice % 7 == 0) selection.kernels = {"*"};
  selection.while_gpu_idle = choice % 11 == 0;
  const auto selected = [&](const std::vector<std::string>& paths, const Parts& parts) {
    const Trace trace = storage::load_traces(paths, parts, {}, selection.load_window());
    return analysis::select(analysis::Analysis(trace), selection);
  };

  attempt([&] { show(storage::load_traces({path}, kEverything)); });
  attempt([&] { show(selected({path}, kEverything)); });
  attempt([&] { show(storage::load_traces({path, path}, kEverything)); });
  attempt([&] { save(storage::OpenTrace(path).reader()); });
  attempt([&] { save(storage::OpenTrace(selected({path, path}, kAsStored)).reader()); });
  return 0;
}
