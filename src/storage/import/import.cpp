#include "storage/import/import.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <filesystem>

#include "base/error.h"
#include "base/parallel.h"
#include "base/text.h"
#include "model/merge.h"
#include "storage/import/importer.h"
#include "storage/sqlite/file_format.h"
#include "storage/trace_file/trace_reader.h"

namespace gpuprof::storage {
namespace {

struct Importer {
  bool (*accepts)(const InputFile& input);
  Trace (*read)(const InputFile& input, Parts parts);
};

bool is_native(const InputFile& input) {
  return input.database != nullptr && has_trace_schema(*input.database);
}
Trace import_native(const InputFile& input, Parts parts) {
  return read_trace(*input.database, parts);
}

constexpr auto kImporters = std::to_array<Importer>({
    {is_native, import_native},
    {is_nvprof, import_nvprof},
    {is_nsys_report, import_nsys_report},
    {is_kineto, import_kineto},
    {is_smi_log, import_smi_log},
});

class OpenedInput : public InputFile {
 public:
  explicit OpenedInput(const std::string& file_path)
      : InputFile{file_path, std::string(4096, '\0')} {
    struct stat status {};
    if (stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) {
      fail("{} is {}; name a trace file", path,
           S_ISDIR(status.st_mode) ? "a folder" : "a pipe or a device");
    }
    head.resize(File::open(path, O_RDONLY).read(head.data(), head.size()));
    if (head.empty()) fail("{} is empty; copy or record it again", path);
    if (head.starts_with(sqlite_format::kMagic)) database = &database_.emplace(path);
  }

 private:
  std::optional<SqliteFile> database_;
};

/// Our own JSON exports lie beside their traces, and are newer.
bool is_probably_trace(const std::filesystem::path& path) {
  const std::string name = path.filename();
  for (const std::string_view extension : {".sqlite", ".nsys-rep", ".qdrep", ".nvvp", ".nvprof",
                                           ".pt.trace.json", ".pt.trace.json.gz"}) {
    if (name.ends_with(extension)) return true;
  }
  if (!name.ends_with(".json")) return false;
  const File file(open(path.c_str(), O_RDONLY | O_CLOEXEC), path);
  std::string head(256, '\0');
  return file.is_open() && file.read(head.data(), head.size()) > 0 &&
         contains(head, "\"schemaVersion\"");
}

}  // namespace

void start_at_first_event(Trace& trace, int64_t base) {
  const Interval span = trace.event_span();
  shift_times(trace, -span.start);
  Recording& recording = trace.recordings.front();
  recording.span = {Nanos(0), span.duration()};
  // Otherwise the times count from something else, such as boot.
  constexpr int64_t kYear2001 = 1'000'000'000'000'000'000;
  int64_t origin = 0;
  if (!__builtin_add_overflow(base, span.start.count(), &origin) && origin > kYear2001)
    recording.wall_clock_origin = origin;
}

Trace load_trace(const std::string& path, Parts parts, const ImportOptions& options) {
  OpenedInput input(path);
  input.options = options;
  for (const Importer& importer : kImporters) {
    if (!importer.accepts(input)) continue;
    Trace trace = importer.read(input, parts);
    trace.recordings.front().path = path;
    return trace;
  }
  fail("{} is {}not a trace; gpuprof reads its own, Nsight Systems', nvprof's and PyTorch's", path,
       input.database != nullptr ? "a database, but " : "");
}

Trace load_traces(const std::vector<std::string>& paths, Parts parts,
                  const ImportOptions& options) {
  std::vector<Trace> traces(paths.size());
  parallel_for(paths.size(), [&](size_t i) { traces[i] = load_trace(paths[i], parts, options); });
  return merge_traces(std::move(traces));
}

std::optional<std::string> native_database(const std::string& path, const ScratchFolder& scratch) {
  const OpenedInput input(path);
  if (is_nsys_report(input)) return export_nsys_report(input, scratch);
  return is_native(input) ? std::optional(path) : std::nullopt;
}

std::optional<std::string> newest_trace_in(const std::string& folder) {
  std::optional<std::pair<std::filesystem::file_time_type, std::string>> newest;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
    if (!entry.is_regular_file(error) || !is_probably_trace(entry.path())) continue;
    newest = std::max(newest, std::optional(std::pair(entry.last_write_time(error),
                                                      entry.path().filename().string())));
  }
  return newest ? std::optional(newest->second) : std::nullopt;
}

}  // namespace gpuprof::storage
