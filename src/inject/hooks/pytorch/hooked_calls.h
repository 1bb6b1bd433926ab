#pragma once

// What happens around each of PyTorch's Python functions that is hooked. begin() may throw, but
// only before it has opened anything. end() may run while Python has an exception set.

#include <span>

#include "inject/hooks/pytorch/callbacks.h"

namespace gpuprof::pytorch {

/// The positional ones, `self` first.
using Arguments = std::span<PyObject* const>;

/// A range in the main domain.
class HookedCall {
 protected:
  void enter(ThreadState& thread, std::string_view name, std::string_view payload = {});
  void leave(ThreadState& thread) const;

  bool is_outermost_ = false;

 private:
  bool has_range_ = false;
};

// Each begin() gives false if there is to be no end().

/// Any method that shows that a module exists.
struct ModuleSighting {
  static bool begin(ThreadState& thread, Arguments arguments);
  static void end(ThreadState& /*thread*/, bool /*has_returned*/) {}
};

class ModuleCall : HookedCall {
 public:
  bool begin(ThreadState& thread, Arguments arguments);
  void end(ThreadState& thread, bool has_returned) const;

 private:
  KnownModule* known_ = nullptr;
  RunningModule caller_;
  uint64_t first_node_ = 0;
  bool has_forward_range_ = false;
};

class LoaderCall : HookedCall {
 public:
  bool begin(ThreadState& thread, Arguments arguments);
  void end(ThreadState& thread, bool has_returned) const;
};

/// The reading of a batch, which gets a range in a worker.
class FetchCall : HookedCall {
 public:
  bool begin(ThreadState& thread, Arguments arguments);
  void end(ThreadState& thread, bool has_returned) const;
};

class BackwardCall : HookedCall {
 public:
  bool begin(ThreadState& thread, Arguments arguments);
  void end(ThreadState& thread, bool has_returned) const;

 private:
  BackwardPass pass_;
  uint64_t updates_before_ = 0;
  bool has_optimizer_ = false;
};

/// torch.autograd.grad, which says nothing of steps.
class GradCall : HookedCall {
 public:
  bool begin(ThreadState& thread, Arguments arguments);
  void end(ThreadState& thread, bool has_returned) const;

 private:
  BackwardPass pass_;
};

class OptimizerCall : HookedCall {
 public:
  bool begin(ThreadState& thread, Arguments arguments);
  void end(ThreadState& thread, bool has_returned) const;

 private:
  const PyObject* outer_ = nullptr;
};

/// GradScaler.step, which finishes a step even when it skips the optimiser.
struct ScalerCall {
  static bool begin(ThreadState& thread, Arguments arguments);
  static void end(ThreadState& thread, bool has_returned);
};

/// The compiler runs modules and operators on fake tensors, which must not count as work.
class CompilerCall : HookedCall {
 public:
  bool begin(ThreadState& thread, Arguments arguments);
  void end(ThreadState& thread, bool has_returned) const;
};

void note_optimizer(PyObject* optimizer);

}  // namespace gpuprof::pytorch
