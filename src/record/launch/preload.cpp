#include "record/launch/preload.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/dense_index.h"
#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "record/control/session_folder.h"
#include "record/launch/program_file.h"

namespace gpuprof::record {
namespace {

/// Each is a folder of hooks/.
constexpr auto kPreloadedTraces =
    std::to_array<std::string_view>({"osrt", "cudnn", "mpi", "openmp"});

constexpr std::string_view kHookPrefix = "libgpuprof_";

// A collector that was built with a sanitizer cannot be loaded into programs that were not.
#ifdef GPUPROF_SANITIZED
constexpr bool kCanPreload = false;
#else
constexpr bool kCanPreload = true;
#endif

/// LD_PRELOAD has no way to quote these.
bool has_separator(std::string_view path) { return path.find_first_of(" :") != std::string::npos; }

/// The link stays, since a daemon may start programs long after the session.
std::string without_separators(const std::string& folder) {
  if (!has_separator(folder)) return folder;
  const std::string parent = absolute_path(session_folder());
  std::string link = fmt::format("{}/hooks-{:x}", parent, hash_bytes(folder.data(), folder.size()));
  mkdir(parent.c_str(), 0700);
  if (has_separator(link) || !check_private(parent) ||
      (symlink(folder.c_str(), link.c_str()) != 0 && errno != EEXIST)) {
    fail(
        "LD_PRELOAD cannot name {}, and no link to it could be made in {}; set GPUPROF_SESSION_DIR",
        folder, parent);
  }
  return link;
}

/// Without those of a gpuprof that is recording this one.
std::vector<std::string> users_preloads(std::string list) {
  std::ranges::replace(list, ' ', ':');
  std::vector<std::string> libraries = split(list, ':');
  std::erase_if(libraries, [](const std::string& library) {
    return library.empty() || file_name(library).starts_with(kHookPrefix);
  });
  return libraries;
}

std::string_view explain(ProgramKind kind) {
  switch (kind) {
    case ProgramKind::kStatic: return "it is statically linked";
    case ProgramKind::kPrivileged: return "it is setuid or setgid, or has file capabilities";
    case ProgramKind::kForeign: return "it is built for another C library or processor";
    default: return "";
  }
}

}  // namespace

void preload_hooks(const CaptureOptions& options, const std::string& folder,
                   Environment& environment, std::vector<Diagnostic>& notes) {
  const std::string inherited = environment.contains("LD_PRELOAD") ? environment["LD_PRELOAD"] : "";
  std::vector<std::string> libraries = users_preloads(inherited);
  std::vector<std::string> traces;
  for (const std::string_view trace : kPreloadedTraces) {
    if (kCanPreload && options.traces.contains(trace)) traces.emplace_back(trace);
  }
  if (!path_exists(folder + "/libgpuprof_openmp.so") && std::erase(traces, "openmp") > 0) {
    notes.push_back({Severity::kWarning, "no-ompt",
                     "-t openmp records nothing, as this gpuprof has no OpenMP tool; install "
                     "omp-tools.h (libomp-dev on Debian) and build gpuprof again"});
  }
  const auto note = [&](std::string_view reason) {
    notes.push_back({Severity::kWarning, "no-hooks",
                     fmt::format("-t {} cannot trace {}: {}", join(traces, ","),
                                 options.command.at(0), reason)});
  };
  if (!traces.empty()) {
    const ProgramKind kind = inspect_program(options.command.at(0), environment);
    if (kind != ProgramKind::kOrdinary) note(explain(kind));
    // The programs that a static one starts can still be hooked, but a foreign loader would fail.
    if (kind == ProgramKind::kForeign) traces.clear();
  }
  try {
    for (const std::string& trace : traces) {
      const std::string library =
          fmt::format("{}/{}{}.so", without_separators(folder), kHookPrefix, trace);
      if (!path_exists(library)) fail("{} is missing; build or install gpuprof again", library);
      libraries.push_back(library);
    }
  } catch (const Error& error) {
    note(error.what());
  }
  if (traces.empty() && !contains(inherited, kHookPrefix)) return;
  environment["LD_PRELOAD"] = join(libraries, ":");
  // ASan refuses to start unless it is the first library.
  std::string& asan = environment["ASAN_OPTIONS"];
  asan += asan.empty() ? "verify_asan_link_order=0" : ":verify_asan_link_order=0";
}

}  // namespace gpuprof::record
