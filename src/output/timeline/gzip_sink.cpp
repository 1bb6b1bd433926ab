#include "output/timeline/gzip_sink.h"

#include <zlib.h>

#include <array>

#include "base/bytes.h"

namespace gpuprof::output {
namespace {

/// What a prepared block says of its text, before the compressed bytes.
struct BlockCheck {
  uint64_t crc;
  uint64_t size;
};

}  // namespace

GzipSink::GzipSink(Sink& out) : out_(out) { out_.write({"\x1f\x8b\x08\0\0\0\0\0\0\x03", 10}); }

void GzipSink::write(std::string_view bytes) {
  std::string block(bytes);
  prepare_block(block);
  write_prepared(block);
}

// A block that ends in a sync flush can be followed by one that was compressed apart from it.
void GzipSink::prepare_block(std::string& block) {
  constexpr int kLevel = 3;
  constexpr int kMemoryLevel = 8;
  constexpr size_t kFlushRoom = 16;
  z_stream stream{};
  if (deflateInit2(&stream, kLevel, Z_DEFLATED, -MAX_WBITS, kMemoryLevel, Z_DEFAULT_STRATEGY) !=
      Z_OK)
    throw std::bad_alloc();
  stream.next_in = reinterpret_cast<Bytef*>(block.data());
  stream.avail_in = block.size();
  std::string packed(bytes_of(BlockCheck{crc32_z(0, stream.next_in, block.size()), block.size()}));
  stream.avail_out = deflateBound(&stream, block.size()) + kFlushRoom;
  packed.resize(sizeof(BlockCheck) + stream.avail_out);
  stream.next_out = reinterpret_cast<Bytef*>(&packed[sizeof(BlockCheck)]);
  deflate(&stream, Z_SYNC_FLUSH);
  block.assign(packed, 0, packed.size() - stream.avail_out);
  deflateEnd(&stream);
}

void GzipSink::write_prepared(std::string_view block) {
  const auto check = first_value<BlockCheck>(block);
  crc_ = crc32_combine(crc_, check.crc, static_cast<z_off_t>(check.size));
  size_ += check.size;
  out_.write(block.substr(sizeof check));
}

void GzipSink::finish() {
  constexpr std::string_view kEmptyFinalBlock{"\x03\0", 2};
  out_.write(std::string(kEmptyFinalBlock)
                 .append(bytes_of(std::array{crc_, static_cast<uint32_t>(size_)})));
}

}  // namespace gpuprof::output
