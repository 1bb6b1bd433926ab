#pragma once

#include "base/containers/dense_index.h"
#include "record/sampling/address_space.h"
#include "record/sampling/jit_names.h"
#include "record/sampling/kernel_record.h"

namespace gpuprof::record::sampling {

/// The code of one process.
struct ProcessCode {
  int32_t pid = 0;
  AddressSpace mappings;
  std::shared_ptr<JitNames> jit_names;
};

/// Turns samples into stacks of named frames.
class Unwinder {
 public:
  /// Both must outlive it. Stacks and new frames are added to `out`.
  Unwinder(const std::vector<std::string>& debug_folders, SeenStacks& out)
      : debug_folders_(debug_folders), out_(out) {}

  /// Returns the stack's depth.
  size_t add_sample(const KernelRecord& sample, Unwinding unwinding, ProcessCode& code);
  void add_image(const ThreadImage& image, ProcessCode& code, int64_t time);

 private:
  /// What lies at an address. At most one of the pointers is set.
  struct Place {
    Module* module = nullptr;
    const JitNames::Entry* jit = nullptr;
    uint64_t module_address = 0;
    bool is_code = false;
  };

  Place locate(uint64_t address);
  void push(const Place& place, uint64_t address);
  void push_pseudo_frame(const char* text, uint32_t flags);
  template <class Describe>
  void push_frame(const std::array<uint64_t, 3>& key, Describe describe);

  void follow_chain(std::string_view chain);
  void unwind(ThreadImage image);
  UnwindRule::Result leave_python_trampoline(ThreadImage& image, bool was_interrupted) const;

  const std::vector<std::string>& debug_folders_;
  SeenStacks& out_;
  DenseIndex<std::array<uint64_t, 3>> frames_;
  // Of the sample at hand.
  ProcessCode* code_ = nullptr;
  int64_t time_ = 0;
};

}  // namespace gpuprof::record::sampling
