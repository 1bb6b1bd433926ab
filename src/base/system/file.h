#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/pinned.h"

namespace gpuprof {

/// An open descriptor. Every failure throws an Error that names the file.
class File {
 public:
  File() = default;
  File(int descriptor, std::string name) : descriptor_(descriptor), name_(std::move(name)) {}
  File(File&& other) noexcept { *this = std::move(other); }
  File& operator=(File&& other) noexcept;
  ~File();

  static File open(const std::string& path, int flags, mode_t mode = 0666);

  int descriptor() const { return descriptor_; }
  const std::string& name() const { return name_; }
  bool is_open() const { return descriptor_ >= 0; }
  uint64_t size() const;

  /// Fills the buffer unless the file ends first; returns the bytes read.
  size_t read(void* buffer, size_t size) const;
  size_t read_at(void* buffer, size_t size, uint64_t offset) const;
  std::string read_to_end() const;
  /// The same for a file that a person may have saved: see decode_text().
  std::string read_text() const;

  void write(std::string_view bytes) const;
  void write_at(std::string_view bytes, uint64_t offset) const;
  void truncate(uint64_t size) const;

  /// Waits until what was written is on the disk.
  void sync() const;

  /// Network file systems report a failed write only here.
  void close();

 private:
  int descriptor_ = -1;
  std::string name_;
};

struct Pipe {
  File reader;
  File writer;
};
Pipe make_pipe();

std::optional<std::string> try_read_file(const std::string& path);
/// The names in it, as far as it can be read.
std::vector<std::string> list_folder(const std::string& path);
/// Those of them that are numbers, such as the pids in /proc.
std::vector<int> list_numbers(const std::string& path);
/// Empty if it cannot be read.
std::string link_target(const std::string& path);
bool path_exists(const std::string& path);
std::string absolute_path(const std::string& path);
std::string parent_folder(const std::string& path);
std::string file_name(const std::string& path);

/// Empty if it is not set.
std::string_view environment_variable(const char* name);
/// $TMPDIR, or /tmp.
std::string temporary_folder();
/// A new folder in it that only this user can enter. `advice` ends the message of a failure.
std::string make_private_folder(std::string_view stem, std::string_view advice);

/// A private folder that is removed with its contents.
class ScratchFolder : Pinned {
 public:
  ScratchFolder() : path_(make_private_folder("gpuprof", "set TMPDIR")) {}
  ~ScratchFolder();

  std::string operator/(std::string_view name) const { return path_ + "/" + std::string(name); }

 private:
  std::string path_;
};

/// As exec takes them: they point into `strings`, and end with null.
std::vector<char*> c_strings(const std::vector<std::string>& strings);

/// Starts a program from PATH with no input, and with its output going to `log`. Gives its pid, or
/// the negative of errno.
pid_t spawn(const std::vector<std::string>& command, const std::string& log, short flags = 0);

/// Throws unless a file can be put at `path`.
void check_writable(const std::string& path, bool overwrite);

/// Renames a finished file into place. Without `overwrite` it never replaces another.
void publish_file(const std::string& from, const std::string& to, bool overwrite);

}  // namespace gpuprof
