#include "record/cpu/cpu_facts.h"

namespace gpuprof::record {

bool CpuFacts::define(std::string_view record, StringPool& strings) try {
  const auto header = take_value<spool::RecordHeader>(record);
  if (header.type == spool::RecordType::kSeenProcess) {
    auto process = first_value<sampling::SeenProcess>(record);
    process.name.back() = '\0';
    processes_[process.number].seen = process;
  } else if (header.type == spool::RecordType::kSeenThread) {
    auto thread = first_value<sampling::SeenThread>(record);
    thread.name.back() = '\0';
    processes_[thread.process].thread_names[thread.tid] = strings.intern(thread.name.data());
  } else {
    const auto frame = first_value<sampling::SeenFrame>(record);
    StackFrame& row = frames_.emplace_back();
    row = {{}, strings.intern(frame.function), strings.intern(frame.module), frame.address};
    row.in_kernel = (frame.flags & kInKernel) != 0 ? 1 : 0;
    row.is_unresolved = (frame.flags & kUnresolved) != 0 ? 1 : 0;
    row.is_artificial = (frame.flags & kArtificial) != 0 ? 1 : 0;
  }
  return true;
} catch (const Error&) {
  return false;
}

void write_stack(storage::TraceWriter& writer, const Kind& kind, CallchainId id,
                 std::span<StackFrame> frames) {
  for (uint32_t depth = 0; depth < frames.size(); ++depth) {
    frames[depth].callchain = id;
    frames[depth].depth = depth;
    writer.add(storage::StoredRow(kind, &frames[depth], {}));
  }
}

bool CpuFacts::read_stack(std::string_view bytes, std::vector<StackFrame>& out) const {
  out.clear();
  while (const auto number = spool::take<uint32_t>(bytes)) {
    if (*number >= frames_.size()) return false;
    out.push_back(frames_[*number]);
  }
  return true;
}

}  // namespace gpuprof::record
