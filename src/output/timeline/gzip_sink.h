#pragma once

#include "base/system/output.h"

namespace gpuprof::output {

/// Compresses blocks on all cores, into one ordinary gzip stream.
class GzipSink final : public Sink {
 public:
  explicit GzipSink(Sink& out);

  void write(std::string_view bytes) override;
  void finish();

  uint64_t unpacked_size() const { return size_; }

 private:
  void prepare_block(std::string& block) override;
  void write_prepared(std::string_view block) override;

  Sink& out_;
  uint32_t crc_ = 0;
  uint64_t size_ = 0;
};

}  // namespace gpuprof::output
