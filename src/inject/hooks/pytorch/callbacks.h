#pragma once

// The ranges of operators and of modules' backward work, from PyTorch's RecordFunction callbacks.

#include "inject/hooks/pytorch/thread_state.h"

namespace gpuprof::pytorch {

/// For the domains that are set, after find_record_function(). Shapes also need find_inputs().
void add_callbacks(bool with_shapes);

/// Lasts for one call of backward() or grad(), and lies around its range.
struct BackwardPass {
  void begin(ThreadState& thread);
  void end(ThreadState& thread) const;

  uint64_t callback = 0;
  uint32_t outer_level = 0;
  const Label* outer_owner = nullptr;
  const Label* outer_enclosing_owner = nullptr;
};

}  // namespace gpuprof::pytorch
