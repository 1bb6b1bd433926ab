#include "output/timeline/formats.h"

#include <fcntl.h>

#include <array>

#include "base/error.h"
#include "output/timeline/chrome_json.h"
#include "storage/trace_file/save_trace.h"

namespace gpuprof::output {
namespace {

/// A database is not written in order, so a pipe or gzip gets a copy of one.
void write_sqlite(const Analysis& analysis, const ExportOptions& /*options*/, Sink& sink) {
  if (const auto* output = dynamic_cast<const OutputFile*>(&sink);
      output != nullptr && !output->is_stream()) {
    storage::save_trace(analysis.trace(), output->file());
    return output->file().sync();
  }
  const ScratchFolder scratch;
  const File file = File::open(scratch / "trace", O_RDWR | O_CREAT);
  storage::save_trace(analysis.trace(), file);
  sink.write_file(file);
}

constexpr Parts kTimelineParts = kEverything & ~(kSyncs | kCpuSamples | kBacktraces);

constexpr auto kExportFormats = std::to_array<ExportFormat>({
    {"json", ".json", write_chrome_json, kTimelineParts},
    {"perfetto", ".pftrace", write_perfetto, kTimelineParts},
    {"nsys2json", ".nsys2json.json", write_nsys2json, kTimelineParts},
    {"folded", ".folded", write_folded, kCpuSamples},
    {"sqlite", ".sqlite", write_sqlite, kEverything},
});

}  // namespace

const ExportFormat& find_export_format(std::string_view name) {
  for (const ExportFormat& format : kExportFormats) {
    if (format.name == name) return format;
  }
  fail("unknown export type '{}'; use json, perfetto, html, nsys2json, folded or sqlite", name);
}

}  // namespace gpuprof::output
