#include <elf.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>

#include "base/text/text.h"
#include "record/control/control.h"
#include "record/launch/launch_plan.h"

namespace gpuprof::record {
namespace {

/// How a program's loader takes to LD_PRELOAD.
enum class ProgramKind : uint8_t {
  kOrdinary,
  kStatic,
  /// The loader ignores it.
  kPrivileged,
  /// Not glibc, or not this processor: the loader would fail or complain.
  kForeign,
};

std::string find_program(const std::string& program, const Environment& environment) {
  if (contains(program, "/")) return program;
  const char* inherited = std::getenv("PATH");
  const auto folders = value_or(environment, "PATH",
                                std::string(inherited != nullptr ? inherited : "/bin:/usr/bin"));
  for (const std::string& folder : split(folders, ':')) {
    std::string path = fmt::format("{}/{}", folder.empty() ? "." : folder, program);
    struct stat status {};
    if (stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
        access(path.c_str(), X_OK) == 0)
      return path;
  }
  return "";
}

bool gains_privileges(const std::string& path, const struct stat& status) {
  return ((status.st_mode & S_ISUID) != 0 && status.st_uid != getuid()) ||
         ((status.st_mode & S_ISGID) != 0 && status.st_gid != getgid()) ||
         (getuid() != 0 && getxattr(path.c_str(), "security.capability", nullptr, 0) > 0);
}

template <class T>
T read_struct(const File& file, uint64_t offset) {
  T value{};
  file.read_at(&value, sizeof value, offset);
  return value;
}

ProgramKind inspect_elf(const File& file) {
  const auto header = read_struct<Elf64_Ehdr>(file, 0);
  const auto own = read_struct<Elf64_Ehdr>(File::open("/proc/self/exe", O_RDONLY), 0);
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != own.e_machine)
    return ProgramKind::kForeign;
  for (size_t i = 0; i < header.e_phnum; ++i) {
    const auto segment = read_struct<Elf64_Phdr>(file, header.e_phoff + i * sizeof(Elf64_Phdr));
    if (segment.p_type != PT_INTERP) continue;
    auto loader = read_struct<std::array<char, 512>>(file, segment.p_offset);
    loader.back() = '\0';
    return contains(loader.data(), "ld-musl") ? ProgramKind::kForeign : ProgramKind::kOrdinary;
  }
  // The loader has no loader either, and can be run as a program.
  return file_name(file.name()).starts_with("ld-linux") ? ProgramKind::kOrdinary
                                                        : ProgramKind::kStatic;
}

ProgramKind inspect_file(const std::string& path, bool may_be_script) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return ProgramKind::kOrdinary;
  const bool is_privileged = gains_privileges(path, status);
  if (is_privileged && access(path.c_str(), R_OK) != 0) return ProgramKind::kPrivileged;
  const File file = File::open(path, O_RDONLY);
  auto start = read_struct<std::array<char, 256>>(file, 0);
  start.back() = '\0';
  const std::string_view text = start.data();
  if (text.starts_with(ELFMAG)) return is_privileged ? ProgramKind::kPrivileged : inspect_elf(file);
  if (!may_be_script || !text.starts_with("#!")) return ProgramKind::kOrdinary;
  const std::string line(trim(text.substr(2)));
  return inspect_file(line.substr(0, line.find_first_of(" \t\n")), false);
}

/// Looks the program up as exec does, and follows a script to its interpreter. One that cannot be
/// found or read counts as ordinary.
ProgramKind inspect_program(const std::string& program, const Environment& environment) try {
  return inspect_file(find_program(program, environment), true);
} catch (const Error&) {
  return ProgramKind::kOrdinary;
}

/// Each is a folder of hooks/.
constexpr auto kPreloadedTraces = std::to_array<std::string_view>(
    {"osrt", "cudnn", "mpi", "ucx", "oshmem", "openmp", "opengl", "nvvideo"});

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

/// Not one of a gpuprof that is recording this one.
bool is_users_library(const std::string& path) {
  return !path.empty() && !file_name(path).starts_with(kHookPrefix);
}

std::vector<std::string> users_preloads(std::string list) {
  std::ranges::replace(list, ' ', ':');
  return filtered(split(list, ':'), is_users_library);
}

std::string_view explain(ProgramKind kind) {
  switch (kind) {
    case ProgramKind::kStatic: return "it is statically linked";
    case ProgramKind::kPrivileged: return "it is setuid or setgid, or has file capabilities";
    case ProgramKind::kForeign: return "it is built for another C library or processor";
    default: return "";
  }
}

/// False, with a note, if this gpuprof was built without the headers for those hooks.
bool has_hooks_for(const std::string& trace, const std::string& folder,
                   std::vector<Diagnostic>& notes) {
  static const std::map<std::string, std::string> kPackages = {
      {"vulkan", "libvulkan-dev"},
      {"opengl", "khronos-api and libegl-dev"},
      {"nvvideo", "libffmpeg-nvenc-dev"}};
  const std::string* packages = find_value(kPackages, trace);
  if (packages == nullptr || path_exists(fmt::format("{}/{}{}.so", folder, kHookPrefix, trace)))
    return true;
  add_warning(notes, fmt::format("no-{}-hooks", trace).c_str(),
              "-t {} records nothing, as this gpuprof was built without its headers; install them "
              "({} on Debian) and build gpuprof again",
              trace, *packages);
  return false;
}

/// The flags for which the libraries of `traces` are preloaded.
std::string flags_behind(std::vector<std::string> traces, const CaptureOptions& options) {
  const PythonOptions& python = options.python;
  std::erase(traces, "python");
  if (options.traces.contains("python-gil")) traces.emplace_back("python-gil");
  std::vector<std::string> flags;
  if (!traces.empty()) flags.push_back("-t " + join(traces, ","));
  if (python.takes_samples())
    flags.emplace_back(python.are_samples_implied ? "--pytorch" : "--python-sampling");
  if (python.cuda_backtraces || python.os_backtraces) flags.emplace_back("--python-backtrace");
  return join(flags, " and ");
}

}  // namespace

void preload_hooks(const CaptureOptions& options, const std::string& folder,
                   Environment& environment, std::vector<Diagnostic>& notes) {
  const std::string inherited = value_or(environment, "LD_PRELOAD");
  std::vector<std::string> libraries = users_preloads(inherited);
  std::vector<std::string> traces;
  // First, so that it can keep waits for the GIL from the hooks of OS calls.
  if (kCanPreload && python_settings(options).is_wanted()) traces.emplace_back("python");
  for (const std::string_view trace : kPreloadedTraces) {
    if (kCanPreload && options.traces.contains(trace)) traces.emplace_back(trace);
  }
  if (!path_exists(folder + "/libgpuprof_openmp.so") && std::erase(traces, "openmp") > 0)
    add_warning(notes, "no-ompt",
                "-t openmp records nothing, as this gpuprof has no OpenMP tool; install "
                "omp-tools.h (libomp-dev on Debian) and build gpuprof again");
  std::erase_if(traces, [&](auto& trace) { return !has_hooks_for(trace, folder, notes); });
  const auto note = [&](std::string_view reason) {
    add_warning(notes, "no-hooks", "{} cannot trace {}: {}{}", flags_behind(traces, options),
                options.command.at(0), reason,
                options.python.are_samples_implied ? kImpliedSamplingHint : "");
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

// An implicit layer works with every loader, whatever the program does to VK_LAYER_PATH, and it
// stands before the validation layer.
void offer_vulkan_layer(const CaptureOptions& options, const std::string& folder,
                        Environment& environment, std::vector<Diagnostic>& notes) try {
  constexpr const char* kVariable = "XDG_CONFIG_DIRS";
  const std::vector<std::string> inherited = split(value_or(environment, kVariable), ':');
  // Not that of a gpuprof that is recording this one.
  std::vector<std::string> folders = filtered(inherited, [](const std::string& one) {
    return !path_exists(fmt::format("{}/{}vulkan.so", one, kHookPrefix));
  });
  if (kCanPreload && options.traces.contains("vulkan") && has_hooks_for("vulkan", folder, notes)) {
    if (folders.empty()) folders.emplace_back("/etc/xdg");
    folders.push_back(without_separators(folder));
  }
  if (folders != inherited) environment[kVariable] = join(folders, ":");
} catch (const Error& error) {
  add_warning(notes, "no-vulkan-hooks", "-t vulkan records nothing: {}", error.what());
}

void offer_openacc_tool(const CaptureOptions& options, const std::string& folder,
                        Environment& environment) {
  const std::string inherited = value_or(environment, "ACC_PROFLIB");
  const bool is_wanted = kCanPreload && options.traces.contains("openacc");
  if (!is_wanted && !contains(inherited, kHookPrefix)) return;
  std::vector<std::string> tools = filtered(split(inherited, ';'), is_users_library);
  if (is_wanted) tools.push_back(fmt::format("{}/{}openacc.so", folder, kHookPrefix));
  environment["ACC_PROFLIB"] = join(tools, ";");
}

}  // namespace gpuprof::record
