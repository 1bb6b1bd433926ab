#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <vector>

namespace gpuprof::collector {

/// The buffers that CUPTI fills. They are small, because CUPTI holds one back until every record
/// in it is complete, and what it holds is lost if the process is killed.
class BufferPool {
 public:
  static constexpr size_t kBufferSize = size_t{256} << 10;

  /// Null only if memory has run out.
  uint8_t* lend();

  /// False for a buffer that another user of CUPTI lent.
  bool is_ours(const uint8_t* buffer);
  void take_back(uint8_t* buffer);

  /// Rises with each loan.
  uint64_t last_loan();

  /// How many of the loans up to `loan` are still out.
  size_t outstanding(uint64_t loan = UINT64_MAX);
  /// The loans up to `loan` no longer count as out, though they may still be taken back.
  void write_off(uint64_t loan);

 private:
  /// Never held across a call into CUPTI, which has a lock of its own around lend().
  std::mutex mutex_;
  std::vector<uint8_t*> spare_;
  std::map<const uint8_t*, uint64_t> loans_;
  uint64_t last_loan_ = 0;
  uint64_t written_off_ = 0;
};

}  // namespace gpuprof::collector
