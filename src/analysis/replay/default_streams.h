#pragma once

#include <functional>
#include <vector>

#include "model/trace.h"

namespace gpuprof::analysis::replay {

/// The order that CUDA's legacy default stream imposes: its work waits for that of all blocking
/// streams, and theirs for its own. A copy between GPUs counts in the default streams of both.
class DefaultStreams {
 public:
  explicit DefaultStreams(const Trace& trace);

  /// False if the trace does not say which streams are the default ones.
  bool are_known() const { return are_known_; }
  bool is_default(StreamId stream) const { return roles_[stream] == Role::kDefault; }

  /// Takes operations in the order of their launches, each with a number of the caller's choice,
  /// and visits the numbers of those in other streams that it must wait for. `issued_in` is the
  /// stream of its call's first operation.
  void add(const GpuOp& op, StreamId issued_in, uint32_t number,
           const std::function<void(uint32_t)>& visit);

 private:
  enum class Role : uint8_t { kIndependent, kBlocking, kDefault };
  static constexpr uint32_t kNothing = UINT32_MAX;
  struct Device {
    uint32_t last_default = kNothing;
    StreamId last_default_stream{};
    /// The blocking streams that have had work since.
    std::vector<StreamId> active = {};
  };

  Device& device_of(ProcessId process, uint32_t device) {
    return devices_[{index_of(process), device}];
  }

  const Trace& trace_;
  bool are_known_ = false;
  IdVector<StreamId, Role> roles_;
  IdVector<StreamId, uint32_t> last_;
  DenseMap<std::array<uint32_t, 2>, Device> devices_;
};

}  // namespace gpuprof::analysis::replay
