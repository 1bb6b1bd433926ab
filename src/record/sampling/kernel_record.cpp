#include "record/sampling/kernel_record.h"

#include <linux/perf_event.h>

#include "base/bytes.h"
#include "inject/spool/process_status.h"

namespace gpuprof::record::sampling {
namespace {

/// Follows a sample's address, and ends every other record.
struct Origin {
  int32_t pid;
  int32_t tid;
  int64_t time;
};

}  // namespace

std::optional<KernelRecord> KernelRecord::from_ring(std::string_view bytes, uint32_t cpu,
                                                    Unwinding unwinding) {
  if (bytes.size() < sizeof(perf_event_header) + sizeof(Origin)) return std::nullopt;
  const auto header = first_value<perf_event_header>(bytes);
  std::string_view body = bytes.substr(sizeof header);
  const bool is_sample = header.type == PERF_RECORD_SAMPLE;
  const size_t origin_at = is_sample ? sizeof(uint64_t) : body.size() - sizeof(Origin);
  const auto origin = first_value<Origin>(body.substr(origin_at));
  body = body.substr(0, is_sample ? SampleBody(body, unwinding).used_size : origin_at);
  // The kernel times its records on the machine's clock, whatever our time namespace.
  static const int64_t kOffset = spool::own_time_namespace_offset();
  return KernelRecord{header.type,           header.misc,      cpu, origin.pid, origin.tid,
                      origin.time + kOffset, std::string(body)};
}

SampleBody::SampleBody(std::string_view body, Unwinding unwinding) : used_size(body.size()) {
  std::string_view rest = body;
  address = take_value<uint64_t>(rest);
  take_value<Origin>(rest);
  if (unwinding == Unwinding::kFramePointers) {
    const auto depth = take_value<uint64_t>(rest);
    chain = rest.substr(0, depth * sizeof(uint64_t));
  }
  if (unwinding != Unwinding::kDwarf || take_value<uint64_t>(rest) != PERF_SAMPLE_REGS_ABI_64)
    return;

  image.emplace();
  for (const SampledRegister& sampled : kSampledRegisters)
    image->registers[sampled.number] = take_value<uint64_t>(rest);
  image->stack_address = image->registers[kStackPointer];
  const auto room = take_value<uint64_t>(rest);
  if (room == 0) return;
  const size_t stack_at = rest.data() - body.data();
  image->stack = body.substr(stack_at, room);
  // In the ring, the room is followed by how much of it was filled. A copy ends with the stack.
  if (body.size() > stack_at + room)
    image->stack = image->stack.substr(0, first_value<uint64_t>(body.substr(stack_at + room)));
  image->is_stack_cut = image->stack.size() == room;
  used_size = stack_at + image->stack.size();
}

}  // namespace gpuprof::record::sampling
