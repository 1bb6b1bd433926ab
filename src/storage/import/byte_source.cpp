#include "storage/import/byte_source.h"

#include <fcntl.h>
#include <isa-l/igzip_lib.h>

#include "base/error.h"
#include "base/system/parallel.h"

namespace gpuprof::storage {
namespace {

constexpr size_t kPackedBlockSize = size_t{64} << 10;
/// Real traces pack 10 to 50 times.
constexpr uint64_t kLargestRatio = 200;
constexpr uint64_t kAlwaysAllowed = uint64_t{32} << 20;

}  // namespace

ByteSource::ByteSource(const std::string& path)
    : file_(File::open(path, O_RDONLY)), reads_ahead_(core_count() > 1) {
  std::string magic(kGzipMagic.size(), '\0');
  file_.read_at(magic.data(), magic.size(), 0);
  if (magic == kGzipMagic) {
    gzip_ = std::make_unique<inflate_state>();
    isal_inflate_init(gzip_.get());
    packed_.resize(kPackedBlockSize);
  }
}

ByteSource::~ByteSource() { next_ = {}; }

bool ByteSource::append_block(std::string& out) {
  const size_t size = out.size();
  if (next_.valid()) {
    next_.get();
    out += block_;
  } else if (!is_at_end_) {
    read_block(out);
  }
  is_at_end_ = out.size() == size;
  if (reads_ahead_ && !is_at_end_) {
    next_ = std::async([this] {
      block_.clear();
      read_block(block_);
    });
  }
  return !is_at_end_;
}

void ByteSource::read_block(std::string& out) {
  // A small block stays in the cache until it is parsed. A large one is worth a thread.
  const size_t room = reads_ahead_ ? size_t{1} << 20 : size_t{256} << 10;
  const size_t size = out.size();
  out.resize(size + room);
  out.resize(size + (gzip_ ? inflate_into(&out[size], room) : file_.read(&out[size], room)));
}

size_t ByteSource::inflate_into(char* out, size_t size) {
  inflate_state& stream = *gzip_;
  stream.next_out = reinterpret_cast<uint8_t*>(out);
  stream.avail_out = size;
  while (stream.avail_out > 0 && !is_broken_) {
    if (stream.avail_in == 0) {
      stream.next_in = reinterpret_cast<uint8_t*>(packed_.data());
      stream.avail_in = file_.read(packed_.data(), packed_.size());
      packed_total_ += stream.avail_in;
      if (stream.avail_in == 0 && !is_within_member_) break;
    }
    const bool has_input = stream.avail_in > 0;
    const uint32_t room = stream.avail_out;
    stream.crc_flag = is_within_member_ ? stream.crc_flag : ISAL_GZIP;
    is_broken_ = isal_inflate(&stream) != ISAL_DECOMP_OK;
    is_within_member_ = stream.block_state != ISAL_BLOCK_FINISH;
    is_broken_ |= is_within_member_ && !has_input && stream.avail_out == room;
    // Files joined with cat are one gzip file.
    if (!is_within_member_) isal_inflate_reset(&stream);
  }
  unpacked_total_ += size - stream.avail_out;
  if (unpacked_total_ > kAlwaysAllowed &&
      unpacked_total_ > (packed_total_ - stream.avail_in) * kLargestRatio) {
    fail(
        "{} unpacks to more than {} times its size, which is the limit; if it is a real trace, run "
        "gunzip on it first",
        file_.name(), kLargestRatio);
  }
  return size - stream.avail_out;
}

}  // namespace gpuprof::storage
