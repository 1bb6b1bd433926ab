#include "record/launch/program_file.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <array>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"

namespace gpuprof::record {
namespace {

std::string find_program(const std::string& program, const Environment& environment) {
  if (contains(program, "/")) return program;
  const char* inherited = std::getenv("PATH");
  const std::string folders = environment.contains("PATH") ? environment.at("PATH")
                              : inherited != nullptr       ? inherited
                                                           : "/bin:/usr/bin";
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

}  // namespace

ProgramKind inspect_program(const std::string& program, const Environment& environment) {
  try {
    return inspect_file(find_program(program, environment), true);
  } catch (const Error&) {
    return ProgramKind::kOrdinary;
  }
}

}  // namespace gpuprof::record
