#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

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
bool path_exists(const std::string& path);
std::string absolute_path(const std::string& path);
std::string parent_folder(const std::string& path);
std::string file_name(const std::string& path);

/// $TMPDIR, or /tmp.
std::string temporary_folder();

/// A new folder that only this user can enter, removed with its contents.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  std::string operator/(std::string_view name) const { return path_ + "/" + std::string(name); }

 private:
  std::string path_;
};

/// Throws unless a file can be put at `path`.
void check_writable(const std::string& path, bool overwrite);

/// Renames a finished file into place. Without `overwrite` it never replaces another.
void publish_file(const std::string& from, const std::string& to, bool overwrite);

}  // namespace gpuprof
