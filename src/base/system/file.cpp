#include "base/system/file.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <filesystem>

#include "base/error.h"
#include "base/text/text.h"
#include "base/text/utf8.h"

namespace gpuprof {
namespace {

[[noreturn]] void fail_exists(const std::string& path) {
  fail("{} already exists; pass --force-overwrite or choose another name with -o", path);
}

/// Repeats `step(done)` until `size` bytes have moved or it returns 0.
template <class Step>
size_t transfer(size_t size, std::string_view verb, const std::string& name, Step step) {
  size_t done = 0;
  while (done < size) {
    const ssize_t moved = step(done);
    if (moved == 0) break;
    check_call(moved > 0 || errno == EINTR, verb, name);
    done += std::max<ssize_t>(moved, 0);
  }
  return done;
}

}  // namespace

File& File::operator=(File&& other) noexcept {
  std::swap(descriptor_, other.descriptor_);
  std::swap(name_, other.name_);
  return *this;
}

File::~File() {
  if (is_open()) ::close(descriptor_);
}

File File::open(const std::string& path, int flags, mode_t mode) {
  const int descriptor = ::open(path.c_str(), flags | O_CLOEXEC, mode);
  check_call(descriptor >= 0, (flags & O_CREAT) != 0 ? "write" : "open", path);
  return {descriptor, path};
}

uint64_t File::size() const {
  struct stat status {};
  check_call(fstat(descriptor_, &status) == 0, "read", name_);
  return status.st_size;
}

size_t File::read(void* buffer, size_t size) const {
  return transfer(size, "read", name_, [&](size_t done) {
    return ::read(descriptor_, static_cast<char*>(buffer) + done, size - done);
  });
}

size_t File::read_at(void* buffer, size_t size, uint64_t offset) const {
  return transfer(size, "read", name_, [&](size_t done) {
    return pread(descriptor_, static_cast<char*>(buffer) + done, size - done,
                 static_cast<off_t>(offset + done));
  });
}

std::string File::read_text() const { return decode_text(read_to_end()); }

std::string File::read_to_end() const {
  std::string content;
  std::array<char, 16384> block;
  while (const size_t got = read(block.data(), block.size())) content.append(block.data(), got);
  return content;
}

void File::write(std::string_view bytes) const {
  transfer(bytes.size(), "write", name_, [&](size_t done) {
    return ::write(descriptor_, bytes.data() + done, bytes.size() - done);
  });
}

void File::write_at(std::string_view bytes, uint64_t offset) const {
  transfer(bytes.size(), "write", name_, [&](size_t done) {
    return pwrite(descriptor_, bytes.data() + done, bytes.size() - done,
                  static_cast<off_t>(offset + done));
  });
}

void File::truncate(uint64_t size) const {
  check_call(ftruncate(descriptor_, static_cast<off_t>(size)) == 0, "write", name_);
}

void File::sync() const {
  // EINVAL: the file is of a kind that has no disk.
  check_call(fdatasync(descriptor_) == 0 || errno == EINVAL, "write", name_);
}

void File::close() {
  if (!is_open()) return;
  check_call(::close(std::exchange(descriptor_, -1)) == 0 || errno == EINTR, "write", name_);
}

Pipe make_pipe() {
  std::array<int, 2> ends{};
  check_call(pipe2(ends.data(), O_CLOEXEC) == 0, "make", "a pipe");
  return {File(ends[0], "a pipe"), File(ends[1], "a pipe")};
}

std::optional<std::string> try_read_file(const std::string& path) {
  const File file(::open(path.c_str(), O_RDONLY | O_CLOEXEC), path);
  if (!file.is_open()) return std::nullopt;
  try {
    return file.read_to_end();
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::vector<std::string> list_folder(const std::string& path) {
  std::vector<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator at(path, error), end; at != end; at.increment(error))
    names.push_back(at->path().filename());
  return names;
}

std::vector<int> list_numbers(const std::string& path) {
  return mapped(filtered(list_folder(path), parse_integer),
                [](auto& name) { return static_cast<int>(parse_integer(name).value_or(0)); });
}

std::string link_target(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::read_symlink(path, ignored);
}

bool path_exists(const std::string& path) {
  struct stat status {};
  return lstat(path.c_str(), &status) == 0;
}

std::string absolute_path(const std::string& path) { return std::filesystem::absolute(path); }

std::string parent_folder(const std::string& path) {
  const size_t slash = path.rfind('/');
  return slash == std::string::npos ? "." : path.substr(0, std::max<size_t>(slash, 1));
}

std::string file_name(const std::string& path) { return path.substr(path.rfind('/') + 1); }

std::string_view environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

std::string temporary_folder() {
  return std::string(unless_empty(environment_variable("TMPDIR")).value_or("/tmp"));
}

std::vector<char*> c_strings(const std::vector<std::string>& strings) {
  auto pointers = mapped(strings, [](auto& text) { return const_cast<char*>(text.c_str()); });
  pointers.push_back(nullptr);
  return pointers;
}

pid_t spawn(const std::vector<std::string>& command, const std::string& log, short flags) {
  const std::vector<char*> arguments = c_strings(command);
  posix_spawn_file_actions_t streams;
  posix_spawn_file_actions_init(&streams);
  posix_spawn_file_actions_addopen(&streams, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&streams, STDOUT_FILENO, log.c_str(), O_WRONLY | O_CREAT, 0600);
  posix_spawn_file_actions_adddup2(&streams, STDOUT_FILENO, STDERR_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, flags);
  pid_t child = 0;
  const int failure =
      posix_spawnp(&child, arguments[0], &streams, &attributes, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&streams);
  return failure == 0 ? child : -failure;
}

std::string make_private_folder(std::string_view stem, std::string_view advice) {
  std::string path = fmt::format("{}/{}-XXXXXX", temporary_folder(), stem);
  if (mkdtemp(path.data()) == nullptr)
    fail("cannot make a folder in {}: {}; {}", temporary_folder(), errno_text(), advice);
  return path;
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

void check_writable(const std::string& path, bool overwrite) {
  struct stat status {};
  if (lstat(path.c_str(), &status) == 0) {
    if (S_ISDIR(status.st_mode)) fail("cannot write {}: it is a folder; give a file name", path);
    if (!overwrite) fail_exists(path);
  }
  const std::string folder = parent_folder(path);
  if (access((folder + "/").c_str(), W_OK | X_OK) != 0) {
    fail("cannot write {}: folder {}: {}; choose another place with -o", path, folder,
         errno_text());
  }
}

void publish_file(const std::string& from, const std::string& to, bool overwrite) {
  if (!overwrite) {
    // link() refuses to replace a file, also on NFS, which lacks RENAME_NOREPLACE.
    if (link(from.c_str(), to.c_str()) == 0) {
      unlink(from.c_str());
      return;
    }
    if (path_exists(to)) fail_exists(to);
  }
  check_call(std::rename(from.c_str(), to.c_str()) == 0, "write", to);
}

}  // namespace gpuprof
