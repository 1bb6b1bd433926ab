#pragma once

#include <new>
#include <string>
#include <vector>

#include "inject/hooks/pytorch/module_paths.h"
#include "inject/hooks/pytorch/node_owners.h"
#include "inject/hooks/pytorch/steps.h"
#include "inject/hooks/pytorch/torch_api.h"
#include "inject/runtime/hook_api.h"
#include "inject/runtime/pytorch_api.h"

namespace gpuprof::pytorch {

/// Set at the start. Those that are not recorded stay zero.
struct Domains {
  collector::DomainId main{};
  collector::DomainId backward{};
  collector::DomainId operators{};
};
inline Domains domains;

/// A RecordFunction that has started.
struct OpenCall {
  /// An evaluation is a node with the sums and hooks that follow it.
  enum Kind : uint8_t { kOperator, kEvaluation, kNode };
  const RecordFunction* function;
  Kind kind;
  bool has_range;
  /// ThreadState::backward_owner before it.
  const Label* outer_owner;
};

struct ThreadState {
  /// In no call of ours, so a step may start or end.
  bool is_outermost() const { return depth == 0 && nodes == 0; }
  bool is_in_backward() const { return nodes > 0 || pass_level > 0; }
  /// Nothing has started since the innermost backward() or grad() did.
  bool is_directly_in_pass() const { return pass_level > 0 && pass_level == depth + nodes; }

  RunningModule module;
  // The calls that are open: all hooked functions, and then some kinds.
  uint32_t depth = 0;
  uint32_t modules = 0;
  uint32_t loaders = 0;
  uint32_t compilers = 0;
  /// Nodes and their evaluations, in which the hooks of tensors and nodes run.
  uint32_t nodes = 0;
  /// `depth + nodes` within the innermost backward() or grad(), or zero.
  uint32_t pass_level = 0;
  const PyObject* optimizer = nullptr;
  Steps steps;
  NodeOwners node_owners;

  std::vector<OpenCall> open_calls;
  /// The module whose range is open in the backward domain.
  const Label* backward_owner = nullptr;
  /// In a backward pass within a node, as for checkpointing: that node's module.
  const Label* enclosing_owner = nullptr;
  std::string scratch;
};

/// Once, before any hook. False if no thread key is left.
bool prepare_threads();

/// Null until the thread's first hook.
inline thread_local constinit ThreadState* current_thread = nullptr;
ThreadState& set_up_thread();

inline ThreadState& this_thread() {
  return current_thread != nullptr ? *current_thread : set_up_thread();
}

/// Keeps our only exception out of the target.
template <class Body>
void unless_out_of_memory(Body body) noexcept {
  try {
    body();
  } catch (const std::bad_alloc&) {
    collector::gpuprof_count_lack_of_memory();
  }
}

}  // namespace gpuprof::pytorch
