#include "record/cpu/cpu_facts.h"

#include "base/bytes.h"

namespace gpuprof::record {
namespace {

ByteWriter start_definition(spool::RecordType type) {
  ByteWriter out;
  out.put(spool::RecordHeader{type, 0});
  return out;
}

}  // namespace

std::string CpuFacts::to_record(const sampling::SeenProcess& process) {
  return start_definition(spool::RecordType::kSeenProcess).bytes() + std::string(bytes_of(process));
}

std::string CpuFacts::to_record(const sampling::SeenThread& thread) {
  return start_definition(spool::RecordType::kSeenThread).bytes() + std::string(bytes_of(thread));
}

std::string CpuFacts::to_record(const sampling::SeenFrame& frame) {
  ByteWriter out = start_definition(spool::RecordType::kSeenFrame);
  out.put_text(frame.function);
  out.put_text(frame.module);
  out.put(frame.flags);
  out.put(frame.address);
  return out.bytes();
}

bool CpuFacts::define(std::string_view record, StringPool& strings) try {
  ByteReader in(record);
  const spool::RecordType type = in.get<spool::RecordHeader>().type;
  if (type == spool::RecordType::kSeenProcess) {
    auto process = in.get<sampling::SeenProcess>();
    process.name.back() = '\0';
    processes_[process.number].seen = process;
  } else if (type == spool::RecordType::kSeenThread) {
    auto thread = in.get<sampling::SeenThread>();
    thread.name.back() = '\0';
    processes_[thread.process].thread_names[thread.tid] = strings.intern(thread.name.data());
  } else {
    frames_.push_back(
        {{strings.intern(in.get_view()), strings.intern(in.get_view()), in.get<uint32_t>()},
         in.get<uint64_t>()});
  }
  return true;
} catch (const Error&) {
  return false;
}

bool CpuFacts::read_stack(std::string_view bytes, std::vector<storage::FrameRow>& out) const {
  out.clear();
  while (const auto number = spool::take<uint32_t>(bytes)) {
    if (*number >= frames_.size()) return false;
    out.push_back(frames_[*number]);
  }
  return true;
}

}  // namespace gpuprof::record
