#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "inject/hooks/pytorch/python_api.h"

namespace gpuprof::pytorch {

/// Cuts one thread's work into `step N` ranges. It is told only of calls that lie in no other
/// range of ours.
///
/// A step must start before it is known to be one: the loader may be empty, or the forward pass a
/// server's. So its range is provisional, and is confirmed by a backward pass, an optimiser, or a
/// forward pass in a loop over a loader.
///
/// Only the functions that start with `end_` may be called while Python has an exception set.
class Steps {
 public:
  void begin_batch(PyObject* iterator);
  void end_batch(bool has_batch);

  /// `is_validation`: a model that has been trained runs in eval mode, without gradients.
  void begin_forward(bool is_validation);
  void end_forward(bool has_built_graph);

  void begin_backward();
  /// `has_updated`: no optimiser's step is to be waited for.
  void end_backward(bool has_updated);

  void add_optimizer(PyObject* optimizer, bool is_outermost);
  /// An optimiser's step, or that of a GradScaler, which may skip it.
  void begin_update(PyObject* optimizer);
  void end_update();

  /// In the child of a fork, where the open step is the parent's.
  void forget();

 private:
  struct Step {
    bool is_open = false;
    bool has_batch = false;
    /// The iterator outlived the fetch, unlike that of `next(iter(loader))`.
    bool is_in_loop = false;
    bool has_exhausted_loader = false;
    bool has_forward = false;
    bool has_graph = false;
    uint64_t backward_passes = 0;
    bool has_update = false;
    /// An optimiser has stepped after each of two backward passes.
    bool has_repeated_update = false;
    /// Its range has that name now.
    bool is_validation = false;

    bool is_confirmed() const {
      return backward_passes > 0 || has_update || (is_in_loop && has_forward);
    }
  };

  struct Optimizer {
    WeakReference object;
    /// It is new, or stepped in the last step in which any did.
    bool is_expected = true;
    bool has_stepped = false;
    uint64_t backward_passes = 0;
  };

  void open();
  void close();
  void abandon();
  void confirm();
  std::string name() const;
  void start_over();
  void note_computation();
  bool has_left_loop() const { return step_.is_in_loop && !iterator_.lock(); }
  bool is_finished() const;
  Optimizer& entry_of(PyObject* optimizer);

  Step step_;
  uint64_t number_ = 0;
  bool has_trained_ = false;
  /// The one that gave the step its first batch.
  WeakReference iterator_;
  uint64_t forwards_without_graph_ = 0;
  std::vector<Optimizer> optimizers_;
};

}  // namespace gpuprof::pytorch
