#pragma once

#include <functional>
#include <initializer_list>
#include <string>
#include <string_view>

#include "base/bytes.h"
#include "base/system/file.h"

namespace gpuprof::record {

/// A file of entries that only grows, so that a checkpoint need hold only its length.
class AppendLog {
 public:
  /// The file is made when there is first something to write.
  explicit AppendLog(std::string path = "") : path_(std::move(path)) {}
  void set_path(std::string path) { path_ = std::move(path); }

  /// The parts make one entry.
  void append(std::initializer_list<std::string_view> parts);

  /// Writes out what is buffered, and returns the length.
  uint64_t flush();

  uint64_t length() const { return written_ + buffer_.size(); }
  void replay(const std::function<void(std::string_view entry)>& visit) const;
  void remove() const;
  void serialize(Archive& archive) {
    flush();
    archive(written_);
  }

 private:
  std::string path_;
  File file_;
  uint64_t written_ = 0;
  std::string buffer_;
};

}  // namespace gpuprof::record
