#include "record/sampling/unwinder.h"

#include <linux/perf_event.h>

#include "base/bytes.h"
#include "model/call_stacks.h"

namespace gpuprof::record::sampling {
namespace {

// nsys's words for a stack that is too deep, and for one that cannot be followed.
constexpr const char* kTooDeep = "[Max depth]";
constexpr const char* kBroken = "[Broken backtraces]";
constexpr const char* kKernel = "[kernel]";

constexpr size_t kMostFrames = 512;
constexpr uint64_t kWord = sizeof(uint64_t);

/// Both processors keep the caller's frame pointer and the return address side by side.
UnwindRule::Result follow_frame_pointer(ThreadImage& image) {
  Registers& registers = image.registers;
  const uint64_t record = registers[kFramePointer];
  const std::optional<uint64_t> caller = image.read(record);
  const std::optional<uint64_t> return_address = image.read(record + kWord);
  if (record < registers[kStackPointer] || !caller || !return_address)
    return UnwindRule::Result::kFailed;
  registers[kFramePointer] = *caller;
  registers[kStackPointer] = record + 2 * kWord;
  registers[kProgramCounter] = strip_pac(*return_address);
  return UnwindRule::Result::kStepped;
}

}  // namespace

size_t Unwinder::add_sample(const KernelRecord& sample, Unwinding unwinding, ProcessCode& code) {
  code_ = &code;
  time_ = sample.time;
  const size_t first = out_.entries.size();
  const SampleBody body(sample.body, unwinding);
  const bool is_in_kernel = (sample.misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER;
  if (is_in_kernel) push_pseudo_frame(kKernel, kInKernel);
  if (body.image) unwind(*body.image);
  follow_chain(body.chain);
  if (out_.entries.size() == first) push(locate(body.address), body.address);
  return out_.entries.size() - first;
}

void Unwinder::add_image(const ThreadImage& image, ProcessCode& code, int64_t time) {
  code_ = &code;
  time_ = time;
  unwind(image);
}

Unwinder::Place Unwinder::locate(uint64_t address) {
  const Mapping* mapping = code_->mappings.find(address);
  if (mapping == nullptr) return {};
  if (mapping->file == nullptr) return {nullptr, code_->jit_names->find(address, time_), 0, true};
  Module& module = mapping->file->module(code_->pid, debug_folders_);
  return {&module, nullptr, module.address_at(address - mapping->start + mapping->offset), true};
}

template <class Describe>
void Unwinder::push_frame(const std::array<uint64_t, 3>& key, Describe describe) {
  const size_t known = frames_.size();
  out_.entries.push_back(frames_.insert(key));
  if (frames_.size() > known) out_.frames.push_back(describe());
}

void Unwinder::push(const Place& place, uint64_t address) {
  if (place.module != nullptr) {
    return push_frame({std::bit_cast<uint64_t>(place.module), 0, place.module_address},
                      [&] { return place.module->describe(place.module_address); });
  }
  push_frame({0, place.jit != nullptr ? place.jit->serial : 0, address}, [&] {
    return place.jit != nullptr ? SeenFrame{place.jit->name, "[jit]", address}
                                : unresolved_frame("[unknown]", address, address);
  });
}

void Unwinder::push_pseudo_frame(const char* text, uint32_t flags) {
  push_frame({std::bit_cast<uint64_t>(text), 0, 0}, [&] {
    return SeenFrame{text, text, 0, flags};
  });
}

void Unwinder::follow_chain(std::string_view chain) {
  bool is_innermost = true;
  while (chain.size() >= kWord) {
    const auto entry = take_value<uint64_t>(chain);
    if (entry >= PERF_CONTEXT_MAX) continue;
    const uint64_t address = strip_pac(entry);
    const Place place = locate(is_innermost ? address : address - 1);
    // In code without frame pointers, the kernel follows whatever the register holds.
    if (!place.is_code && !is_innermost) return;
    push(place, address);
    is_innermost = false;
  }
}

void Unwinder::unwind(ThreadImage image) {
  using enum UnwindRule::Result;
  Registers& registers = image.registers;
  bool was_interrupted = true;
  for (size_t depth = 0; depth < kMostFrames; ++depth) {
    const uint64_t address = registers[kProgramCounter];
    const uint64_t stack_pointer = registers[kStackPointer];
    if (address == 0) return;
    // A call can be its function's last instruction, so a return address may lie in the next one.
    const Place place = locate(was_interrupted ? address : address - 1);
    if (!place.is_code && depth > 0) return push_pseudo_frame(kBroken, kArtificial);
    const UnwindRule* rule =
        place.module != nullptr ? place.module->rule_at(place.module_address) : nullptr;
    // A signal handler returns to the very start of a function, which never called it.
    push(rule != nullptr && rule->is_signal_frame() ? locate(address) : place, address);

    const bool is_python = place.jit != nullptr && place.jit->name.starts_with("py::");
    const UnwindRule::Result result = rule != nullptr ? rule->step(image)
                                      : is_python ? leave_python_trampoline(image, was_interrupted)
                                                  : follow_frame_pointer(image);
    // The loader's entry point has no rule, and the ABI's mark of the outermost frame.
    const bool is_entry = rule == nullptr && !is_python && place.module != nullptr &&
                          result == kFailed && registers[kFramePointer] == 0 && depth > 0;
    if (result == kOutermost || is_entry) return;
    if (result == kFailed) {
      const bool ran_out = image.is_stack_cut && (rule != nullptr || is_python);
      return push_pseudo_frame(ran_out ? kTooDeep : kBroken, kArtificial);
    }
    if (registers[kStackPointer] == stack_pointer && registers[kProgramCounter] == address)
      return push_pseudo_frame(kBroken, kArtificial);
    was_interrupted = rule != nullptr && rule->is_signal_frame();
  }
  push_pseudo_frame(kTooDeep, kArtificial);
}

// The trampoline through which `python -X perf` calls each function has no unwind table. Its frame
// is two words, but only some versions and processors make them a frame record.
UnwindRule::Result Unwinder::leave_python_trampoline(ThreadImage& image,
                                                     bool was_interrupted) const {
  Registers& registers = image.registers;
  const uint64_t top = registers[kStackPointer];
  if (registers[kFramePointer] == top) return follow_frame_pointer(image);
  constexpr bool kHasLinkRegister = kReturnAddress != kProgramCounter;
  if (was_interrupted) {
    // It may not have made its frame yet, or have undone it.
    const uint64_t unsaved =
        strip_pac(kHasLinkRegister ? registers[kReturnAddress] : image.read(top).value_or(0));
    const Mapping* caller = code_->mappings.find(unsaved);
    if (caller != nullptr && caller->file != nullptr) {
      registers[kProgramCounter] = unsaved;
      if (!kHasLinkRegister) registers[kStackPointer] += kWord;
      return UnwindRule::Result::kStepped;
    }
  }
  const std::optional<uint64_t> return_address = image.read(top + kWord);
  if (!return_address) return UnwindRule::Result::kFailed;
  registers[kProgramCounter] = strip_pac(*return_address);
  registers[kStackPointer] += 2 * kWord;
  return UnwindRule::Result::kStepped;
}

}  // namespace gpuprof::record::sampling
