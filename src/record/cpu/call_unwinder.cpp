#include "record/cpu/call_unwinder.h"

namespace gpuprof::record {

sampling::ProcessCode& CallUnwinder::code_of(const ProcessFacts& process, spool::Timestamp time) {
  const spool::ProcessIdentity& identity = process.status.identity;
  auto& [code, maps_read] = codes_[identity.serial];
  if (!code.jit_names) {
    code.pid = identity.pid;
    code.jit_names =
        std::make_shared<sampling::JitNames>(identity.pid, identity.started_at, nullptr);
    // The collector lists the code only when a library is loaded, and the rest comes at any time.
    code.mappings.add({0, UINT64_MAX, 0, nullptr});
  }
  if (std::exchange(maps_read, process.code_maps) != process.code_maps) {
    for (const sampling::Mapping& mapping : files_.parse_maps(process.code_map, time))
      code.mappings.add(mapping);
  }
  return code;
}

bool CallUnwinder::add(const Event& event) {
  std::string_view stack = event.record;
  auto copy = spool::take<spool::StackCopyRecord>(stack);
  const ProcessFacts* process = recorder_.catalog().process(event.head.process);
  if (!copy || process == nullptr) return false;

  sampling::ThreadImage image{{}, copy->stack_pointer, stack, copy->is_cut != 0};
  image.registers[sampling::kProgramCounter] = sampling::strip_pac(copy->program_counter);
  image.registers[sampling::kStackPointer] = copy->stack_pointer;
  image.registers[sampling::kFramePointer] = copy->frame_pointer;
  unwinder_.add_image(image, code_of(*process, event.head.end), event.head.end);

  for (const sampling::SeenFrame& frame : seen_.frames) {
    const std::string library = file_name(frame.module);
    is_tracer_frame_.push_back(library.starts_with("libcupti") ||
                               library.starts_with("libgpuprof_"));
  }
  frames_.define(seen_.frames, recorder_);
  std::erase_if(seen_.entries, [this](uint32_t frame) { return is_tracer_frame_[frame]; });
  std::string record(bytes_of(CallStackRecord{.correlation = copy->correlation}));
  frames_.append(seen_.entries, record);
  seen_ = {};
  recorder_.add_own({event.head, nullptr, record});
  return true;
}

}  // namespace gpuprof::record
