#pragma once

// Which module made each autograd node. PyTorch numbers the nodes that each thread makes, so it is
// enough to note the next number whenever the running module changes.

#include "inject/hooks/pytorch/module_paths.h"

namespace gpuprof::pytorch {

struct NodeLog;

/// One thread's side.
class NodeOwners {
 public:
  NodeOwners() = default;
  NodeOwners(const NodeOwners&) = delete;
  NodeOwners& operator=(const NodeOwners&) = delete;
  ~NodeOwners();

  /// The nodes that this thread has made since the last call are `owner`'s, or nobody's if it is
  /// null. It needs the GIL.
  void assign_new_nodes(const Label* owner);

 private:
  uint64_t first_unassigned_ = 0;
  NodeLog* log_ = nullptr;
};

/// For any thread, without the GIL. `thread` is PyTorch's number for the one that made the node.
const Label* owner_of_node(uint64_t thread, uint64_t sequence_number);

}  // namespace gpuprof::pytorch
