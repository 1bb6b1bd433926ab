#pragma once

#include <atomic>
#include <functional>
#include <string>
#include <string_view>

#include "base/system/file.h"

namespace gpuprof {

/// Somewhere to send bytes.
class Sink {
 public:
  virtual ~Sink() = default;
  virtual void write(std::string_view bytes) = 0;

  void write_file(const File& source);

  /// Appends the text of items `first` to `last - 1` to a string.
  using BlockFormatter = std::function<void(size_t first, size_t last, std::string& out)>;

  /// Formats `count` items on all cores and writes them in order, in bounded memory.
  void write_items(size_t count, const BlockFormatter& format);

 protected:
  /// Work on a block that need not happen in order, and then the part that must.
  virtual void prepare_block(std::string& /*block*/) {}
  virtual void write_prepared(std::string_view block) { write(block); }
};

class StringSink final : public Sink {
 public:
  void write(std::string_view bytes) override { text_ += bytes; }
  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

/// A file that appears whole at commit() or not at all. The path "-" is standard output.
class OutputFile final : public Sink, Pinned {
 public:
  OutputFile(std::string path, bool overwrite);
  ~OutputFile() override;

  void write(std::string_view bytes) override;
  void commit();

  const File& file() const { return file_; }
  const std::string& path() const { return path_; }
  uint64_t bytes_written() const { return bytes_written_; }

  /// True for standard output, a pipe or a device: written in place, and not seekable.
  bool is_stream() const { return staging_path_.empty(); }

 private:
  std::string path_;
  std::string staging_path_;
  bool overwrite_;
  bool unnamed_ = false;
  File file_;
  std::atomic<uint64_t> bytes_written_ = 0;
};

}  // namespace gpuprof
