#include "inject/hooks/pytorch/steps.h"

#include <algorithm>
#include <string>

#include "events/pytorch.h"
#include "inject/hooks/pytorch/thread_state.h"

namespace gpuprof::pytorch {
namespace {

/// A step may start with a few frozen models, such as a teacher. More in a row are inference.
constexpr uint64_t kMostForwardsWithoutGraph = 6;

}  // namespace

std::string Steps::name() const {
  return std::string(step_.is_validation ? kPytorchValidationPrefix : kPytorchStepPrefix) +
         std::to_string(number_);
}

void Steps::open() {
  if (step_.is_open) return;
  step_.is_open = collector::gpuprof_push_provisional_range(domains.main, name());
}

void Steps::start_over() {
  if (step_.is_open && step_.is_confirmed()) ++number_;
  for (Optimizer& optimizer : optimizers_) {
    if (step_.has_update) optimizer.is_expected = optimizer.has_stepped;
    optimizer.has_stepped = false;
  }
  step_ = {};
}

/// Ends the step with its last call into PyTorch, or drops it if it was none.
void Steps::abandon() {
  if (step_.is_open) collector::gpuprof_abandon_range(domains.main, step_.is_confirmed());
  start_over();
}

void Steps::close() {
  // Any amount of other work may have followed a `break`.
  if (!step_.is_open || !step_.is_confirmed() || has_left_loop()) return abandon();
  collector::gpuprof_pop_text_range(domains.main);
  start_over();
}

void Steps::confirm() {
  if (!step_.is_open || !step_.is_confirmed()) return;
  // Batches that train nothing would otherwise set the median step, and make the rest its tail.
  const bool trains = step_.backward_passes > 0 || step_.has_update;
  has_trained_ |= trains;
  const bool is_renamed =
      std::exchange(step_.is_validation, has_trained_ && !trains) != (has_trained_ && !trains);
  collector::gpuprof_confirm_range(domains.main, is_renamed ? name() : "");
}

/// Whether a forward or backward pass that starts now belongs to the next step.
bool Steps::is_finished() const {
  if (has_left_loop()) return step_.has_update || step_.backward_passes == 0;
  if (!step_.has_update) return false;
  if (step_.has_repeated_update) return true;
  // The next batch will say so. Until then, a module may be a metric, or a GAN's other half.
  if (step_.is_in_loop && !step_.has_exhausted_loader) return false;
  return std::ranges::none_of(optimizers_, [](const Optimizer& optimizer) {
    return optimizer.is_expected && !optimizer.has_stepped && optimizer.object.lock();
  });
}

void Steps::note_computation() {
  if (step_.has_batch && !step_.has_forward && iterator_.lock()) step_.is_in_loop = true;
}

void Steps::begin_batch(PyObject* iterator) {
  const bool is_accumulating = step_.backward_passes > 0 && !step_.has_update;
  const bool starts_step = [&] {
    if (step_.has_update || step_.has_exhausted_loader || has_left_loop()) return true;
    if (is_accumulating) return false;
    // What came before the first loop was a trial. Later, it is this step's first half.
    if (!step_.is_in_loop && number_ == 0)
      return step_.has_forward || (step_.has_batch && !iterator_.lock());
    return step_.has_forward && (!step_.has_graph || (step_.has_batch && iterator_.is(iterator)));
  }();
  if (starts_step) close();
  open();
  if (!std::exchange(step_.has_batch, true)) iterator_.reset(iterator);
  forwards_without_graph_ = 0;
}

void Steps::end_batch(bool has_batch) {
  if (has_batch) return confirm();
  // An optimiser may yet take what has been accumulated.
  step_.has_exhausted_loader = true;
  if (!step_.is_confirmed() && !step_.has_graph) abandon();
}

void Steps::begin_forward(bool is_validation) {
  if (is_finished() || (is_validation && step_.has_update)) close();
  if (is_validation && !step_.has_batch && !step_.has_graph && !step_.is_confirmed())
    return abandon();
  open();
  note_computation();
  step_.has_forward = true;
}

void Steps::end_forward(bool has_built_graph) {
  step_.has_graph |= has_built_graph;
  forwards_without_graph_ = has_built_graph ? 0 : forwards_without_graph_ + 1;
  if (forwards_without_graph_ > kMostForwardsWithoutGraph && !step_.has_graph &&
      !step_.is_confirmed())
    return abandon();
  confirm();
}

// A compiled function calls no module, so this can be all that is seen of its step.
void Steps::begin_backward() {
  if (step_.has_update && is_finished()) close();
  open();
  note_computation();
  ++step_.backward_passes;
  forwards_without_graph_ = 0;
  confirm();
}

void Steps::end_backward(bool has_updated) {
  step_.has_repeated_update |= has_updated && step_.has_update;
  step_.has_update |= has_updated;
  // Those that stepped in hooks were not seen here.
  for (Optimizer& optimizer : optimizers_) optimizer.is_expected &= !has_updated;
  confirm();
}

Steps::Optimizer& Steps::entry_of(PyObject* optimizer) {
  for (Optimizer& known : optimizers_) {
    if (known.object.is(optimizer)) return known;
  }
  std::erase_if(optimizers_, [](Optimizer& known) {
    if (!known.object.is_dead()) return false;
    known.object.reset();
    return true;
  });
  Optimizer fresh;
  fresh.object.reset(optimizer);
  return optimizers_.emplace_back(fresh);
}

void Steps::add_optimizer(PyObject* optimizer, bool is_outermost) {
  entry_of(optimizer);
  // The program is still setting up.
  if (is_outermost && !step_.is_confirmed()) abandon();
}

void Steps::begin_update(PyObject* optimizer) {
  // With a closure, the whole step lies within the optimiser's.
  if (step_.backward_passes == 0 && entry_of(optimizer).has_stepped) close();
  open();
  note_computation();
  Optimizer& entry = entry_of(optimizer);
  step_.has_repeated_update |= entry.has_stepped && entry.backward_passes != step_.backward_passes;
  entry.has_stepped = true;
  entry.backward_passes = step_.backward_passes;
  step_.has_update = true;
  confirm();
}

void Steps::end_update() { confirm(); }

void Steps::forget() {
  step_ = {};
  number_ = 0;
  has_trained_ = false;
}

}  // namespace gpuprof::pytorch
