#pragma once

#include <future>
#include <memory>
#include <string>

#include "base/system/file.h"

struct inflate_state;

namespace gpuprof::storage {

/// A file's content, unpacked if it is gzipped. With a core to spare, the next block is read
/// while the last is parsed.
class ByteSource : Pinned {
 public:
  explicit ByteSource(const std::string& path);
  ~ByteSource();

  /// False at the end, which comes early if the file is cut off.
  bool append_block(std::string& out);

  /// The gzip stream did not end as it should. Known once append_block() has returned false.
  bool is_broken() const { return is_broken_; }

 private:
  void read_block(std::string& out);
  size_t inflate_into(char* out, size_t size);

  File file_;
  bool reads_ahead_;
  /// ISA-L's, which unpacks twice as fast as zlib.
  std::unique_ptr<inflate_state> gzip_;
  std::string packed_;
  std::string block_;
  uint64_t packed_total_ = 0;
  uint64_t unpacked_total_ = 0;
  bool is_within_member_ = false;
  bool is_broken_ = false;
  bool is_at_end_ = false;
  std::future<void> next_;
};

inline constexpr std::string_view kGzipMagic = "\x1f\x8b";

}  // namespace gpuprof::storage
