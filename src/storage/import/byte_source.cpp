#include "storage/import/byte_source.h"

#include <fcntl.h>
#include <zlib.h>

#include "base/error.h"
#include "base/system/parallel.h"

namespace gpuprof::storage {
namespace {

constexpr size_t kSourceBlockSize = size_t{1} << 20;
/// Real traces pack 10 to 50 times.
constexpr uint64_t kLargestRatio = 200;
constexpr uint64_t kAlwaysAllowed = uint64_t{32} << 20;

}  // namespace

ByteSource::ByteSource(const std::string& path) : file_(File::open(path, O_RDONLY)) {
  std::string magic(kGzipMagic.size(), '\0');
  file_.read_at(magic.data(), magic.size(), 0);
  if (magic == kGzipMagic) {
    constexpr int kExpectGzipHeader = 16;
    gzip_ = std::make_unique<z_stream>();
    if (inflateInit2(gzip_.get(), MAX_WBITS + kExpectGzipHeader) != Z_OK) throw std::bad_alloc();
    packed_.resize(kSourceBlockSize / 16);
  }
  next_ = std::async(std::launch::deferred, [this] { read_block(); });
}

ByteSource::~ByteSource() {
  next_ = {};
  if (gzip_) inflateEnd(gzip_.get());
}

bool ByteSource::append_block(std::string& out) {
  if (!next_.valid()) return false;
  next_.get();
  if (block_.empty()) return false;
  out += block_;
  const auto launch =
      std::launch::deferred | (core_count() > 1 ? std::launch::async : std::launch());
  next_ = std::async(launch, [this] { read_block(); });
  return true;
}

void ByteSource::read_block() {
  block_.resize(kSourceBlockSize);
  gzip_ ? inflate_block() : block_.resize(file_.read(block_.data(), block_.size()));
}

void ByteSource::inflate_block() {
  z_stream& stream = *gzip_;
  stream.next_out = reinterpret_cast<Bytef*>(block_.data());
  stream.avail_out = block_.size();
  while (stream.avail_out > 0 && !is_broken_) {
    if (stream.avail_in == 0) {
      stream.next_in = reinterpret_cast<Bytef*>(packed_.data());
      stream.avail_in = file_.read(packed_.data(), packed_.size());
      packed_total_ += stream.avail_in;
      if (stream.avail_in == 0 && !is_within_member_) break;
    }
    const int status = inflate(&stream, Z_NO_FLUSH);
    is_within_member_ = status != Z_STREAM_END;
    // Files joined with cat are one gzip file.
    if (status == Z_STREAM_END) inflateReset(&stream);
    is_broken_ = status != Z_OK && status != Z_STREAM_END;
  }
  block_.erase(block_.size() - stream.avail_out);
  unpacked_total_ += block_.size();
  if (unpacked_total_ > kAlwaysAllowed &&
      unpacked_total_ > (packed_total_ - stream.avail_in) * kLargestRatio) {
    fail(
        "{} unpacks to more than {} times its size, which is the limit; if it is a real trace, run "
        "gunzip on it first",
        file_.name(), kLargestRatio);
  }
}

}  // namespace gpuprof::storage
