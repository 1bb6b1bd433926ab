#include "analysis/replay/default_streams.h"

namespace gpuprof::analysis::replay {

DefaultStreams::DefaultStreams(const Trace& trace)
    : trace_(trace), roles_(trace.streams.size()), last_(trace.streams.size(), kNothing) {
  // CUPTI's flags. It calls a stream that blocks a "default" one, and the default one "null".
  constexpr uint32_t kBlockingFlag = 1;
  constexpr uint32_t kNullFlag = 3;
  DenseMap<std::array<uint32_t, 2>, Role> stored;
  trace.for_each<StreamInfo>(kStreamInfo, [&](const StreamInfo& info) {
    stored[{index_of(info.process), info.stream}] = info.flag == kBlockingFlag ? Role::kBlocking
                                                    : info.flag == kNullFlag   ? Role::kDefault
                                                                               : Role::kIndependent;
  });
  trace.for_each<StreamInfo>(kContextInfo, [&](const StreamInfo& info) {
    stored[{index_of(info.process), info.stream}] = Role::kDefault;
  });
  for (const StreamId id : trace.streams.ids()) {
    const Stream& stream = trace.streams[id];
    // One that was made before the recording began may block, as streams do unless told not to.
    const Role* role = stored.find({index_of(stream.process), stream.number});
    roles_[id] = role != nullptr ? *role : Role::kBlocking;
    are_known_ |= is_default(id);
  }
}

void DefaultStreams::add(const GpuOp& op, StreamId issued_in, uint32_t number,
                         const std::function<void(uint32_t)>& visit) {
  const Stream& stream = trace_.streams[op.stream];
  const auto follow_default = [&](const Device& device) {
    if (device.last_default != kNothing && device.last_default_stream != op.stream)
      visit(device.last_default);
  };
  const auto join_default = [&](uint32_t device_number) {
    Device& device = device_of(stream.process, device_number);
    follow_default(device);
    for (const StreamId other : device.active) visit(std::exchange(last_[other], kNothing));
    device = {number, op.stream};
  };
  const bool is_copy = op.kind == OpKind::kCopy;
  if (is_default(op.stream) || (is_copy && is_default(issued_in))) {
    join_default(stream.device);
    if (!is_copy) return;
    const Transfer copy = trace_.transfer(op);
    for (const int32_t peer : {copy.source_device, copy.destination_device}) {
      if (copy.kind == CopyKind::kPeerToPeer && peer >= 0 &&
          std::cmp_not_equal(peer, stream.device))
        join_default(peer);
    }
  } else if (roles_[op.stream] == Role::kBlocking) {
    Device& device = device_of(stream.process, stream.device);
    if (std::exchange(last_[op.stream], number) != kNothing) return;
    follow_default(device);
    device.active.push_back(op.stream);
  }
}

}  // namespace gpuprof::analysis::replay
