#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/system/file.h"
#include "model/reader.h"
#include "model/tensorrt.h"

namespace gpuprof::storage {

/// What some files do not say of themselves.
struct ImportOptions {
  /// The columns of an nvidia-smi log that has no header.
  std::vector<std::string> smi_fields;
};

class OpenedInput;

/// A trace in any known format, which is told by its content. Ours and nsys's are read as they are
/// scanned, and the others at once.
class OpenTrace : Pinned {
 public:
  explicit OpenTrace(const std::string& path, const ImportOptions& options = {});
  /// One that has been read already.
  explicit OpenTrace(Trace trace);
  ~OpenTrace();

  Reader& reader() { return *reader_; }
  const Trace& trace() const { return trace_; }

  bool is_in_memory() const { return source_ == nullptr; }

  /// Once, before any scan. It may keep more than was asked for.
  void load(const Parts& parts, const LoadWindow& window = {});
  /// True if what was read looks damaged, and it takes kHealthParts to be sure.
  bool needs_full_check() const;
  /// Forgets what was loaded and scanned, for that check.
  void start_again();
  /// Once, after the last scan.
  Trace& finish();

 private:
  /// Null if the trace is in memory.
  std::unique_ptr<OpenedInput> source_;
  std::shared_ptr<Trace> launches_;
  Trace trace_;
  std::unique_ptr<Reader> reader_;
};

/// Reads one or more, and merges them on wall-clock time. `places` has the rank for each file
/// without one, if that is not its place in `paths`.
Trace load_traces(const std::vector<std::string>& paths, const Parts& parts,
                  const ImportOptions& options = {}, const LoadWindow& window = {},
                  std::span<const int64_t> places = {});

/// The trace as a database in our schema, if that takes no conversion by gpuprof.
std::optional<std::string> native_database(const std::string& path, const ScratchFolder& scratch);

/// Ranks and repeats are named alike but for their numbers. Those of folders tell sides apart.
std::string name_family(const std::string& path);

/// The paths, in order, of the files whose names or first bytes are those of a trace. With
/// `with_remains`, also the JSON files that are named like those, which may be what a crash has
/// left.
std::vector<std::string> traces_in(const std::string& folder, bool with_remains);
std::optional<std::string> newest_trace_in(const std::string& folder);

/// Reads what `trtexec --exportLayerInfo` writes, in detail or as names only.
EngineInfo read_layer_info(const std::string& path);

/// Reads what `trtexec --exportProfile` writes.
std::vector<LayerTime> read_layer_profile(const std::string& path);

}  // namespace gpuprof::storage
