#include "inject/hooks/pytorch/hooked_calls.h"

namespace gpuprof::pytorch {
namespace {

/// Steps of optimisers in autograd's hooks, which may be on threads of its own. Under the GIL.
uint64_t updates_in_backward = 0;

/// Those of all threads, without the ones that have died. Never destroyed, since Python can run
/// during exit.
std::vector<WeakReference>& living_optimizers() {
  static auto* all = new std::vector<WeakReference>;
  std::erase_if(*all, [](WeakReference& optimizer) {
    if (!optimizer.is_dead()) return false;
    optimizer.reset();
    return true;
  });
  return *all;
}

/// Under a __torch_function__ mode, such as set_default_device()'s, backward() and grad() call
/// themselves once more.
bool starts_pass(const ThreadState& thread) {
  return thread.compilers == 0 && !thread.is_directly_in_pass();
}

uint64_t next_node() {
  return torch.next_sequence_number != nullptr ? torch.next_sequence_number() : 0;
}

void switch_module(ThreadState& thread, RunningModule next) {
  if (domains.backward != collector::DomainId{})
    thread.node_owners.assign_new_nodes(thread.module.label);
  thread.module = next;
}

}  // namespace

/// With no name, there is no range.
void HookedCall::enter(ThreadState& thread, std::string_view name, std::string_view payload) {
  is_outermost_ = thread.is_outermost();
  has_range_ = !name.empty() && collector::gpuprof_push_text_range(domains.main, name, payload);
  ++thread.depth;
}

void HookedCall::leave(ThreadState& thread) const {
  --thread.depth;
  if (has_range_) collector::gpuprof_pop_text_range(domains.main);
}

bool ModuleSighting::begin(ThreadState& thread, Arguments arguments) {
  if (!arguments.empty()) note_module(arguments[0], thread.modules > 0);
  return false;
}

bool ModuleCall::begin(ThreadState& thread, Arguments arguments) {
  if (arguments.empty() || thread.compilers > 0) return false;
  PyObject* module = arguments[0];
  caller_ = thread.module;
  known_ = &note_module(module, thread.modules > 0);
  const Label& label = label_of(module, *known_, caller_);
  if (thread.is_outermost()) {
    thread.steps.begin_forward(known_->has_trained && torch.is_grad_enabled != nullptr &&
                               !torch.is_grad_enabled() && !is_in_training_mode(module));
    first_node_ = next_node();
  }
  // A dataset's transforms are modules too, as is what checkpointing computes again.
  has_forward_range_ = thread.modules == 0 && thread.loaders == 0 && !thread.is_in_backward() &&
                       collector::gpuprof_push_text_range(domains.main, "Forward", {});
  // A wrapper has the label of what it wraps, and they share a range.
  enter(thread, &label != caller_.label ? std::string_view(label.path) : "", label.payload);
  ++thread.modules;
  switch_module(thread, {module, &label});
  return true;
}

void ModuleCall::end(ThreadState& thread, bool /*has_returned*/) const {
  // Greenlets can end their calls in any order.
  switch_module(thread, --thread.modules > 0 ? caller_ : RunningModule());
  leave(thread);
  if (has_forward_range_) collector::gpuprof_pop_text_range(domains.main);
  if (!is_outermost_) return;
  const bool has_built_graph = next_node() != first_node_;
  known_->has_trained |= has_built_graph;
  thread.steps.end_forward(has_built_graph);
}

bool LoaderCall::begin(ThreadState& thread, Arguments arguments) {
  if (arguments.empty()) return false;
  if (thread.is_outermost()) thread.steps.begin_batch(arguments[0]);
  enter(thread, "torch.utils.data.dataloader._BaseDataLoaderIter.__next__");
  ++thread.loaders;
  return true;
}

void LoaderCall::end(ThreadState& thread, bool has_returned) const {
  --thread.loaders;
  leave(thread);
  if (is_outermost_) thread.steps.end_batch(has_returned);
}

bool FetchCall::begin(ThreadState& thread, Arguments arguments) {
  if (arguments.empty() || thread.loaders > 0) return false;
  thread.scratch.assign("torch.utils.data._utils.fetch.").append(class_name(arguments[0]));
  enter(thread, thread.scratch.append(".fetch"));
  ++thread.loaders;
  return true;
}

void FetchCall::end(ThreadState& thread, bool /*has_returned*/) const {
  --thread.loaders;
  leave(thread);
}

bool BackwardCall::begin(ThreadState& thread, Arguments /*arguments*/) {
  if (!starts_pass(thread)) return false;
  has_optimizer_ = !living_optimizers().empty();
  if (thread.is_outermost()) thread.steps.begin_backward();
  updates_before_ = updates_in_backward;
  pass_.begin(thread);
  enter(thread, "torch.autograd.backward");
  return true;
}

void BackwardCall::end(ThreadState& thread, bool /*has_returned*/) const {
  leave(thread);
  pass_.end(thread);
  if (is_outermost_)
    thread.steps.end_backward(!has_optimizer_ || updates_in_backward != updates_before_);
}

bool GradCall::begin(ThreadState& thread, Arguments /*arguments*/) {
  if (!starts_pass(thread)) return false;
  pass_.begin(thread);
  enter(thread, "torch.autograd.grad");
  return true;
}

void GradCall::end(ThreadState& thread, bool /*has_returned*/) const {
  leave(thread);
  pass_.end(thread);
}

bool OptimizerCall::begin(ThreadState& thread, Arguments arguments) {
  // The second is a call of its base class's step.
  if (arguments.empty() || arguments[0] == thread.optimizer || thread.compilers > 0) return false;
  std::string name = std::string("torch.optim.").append(class_name(arguments[0])) + ".step";
  if (thread.is_outermost()) thread.steps.begin_update(arguments[0]);
  if (thread.is_in_backward()) ++updates_in_backward;
  enter(thread, name);
  outer_ = std::exchange(thread.optimizer, arguments[0]);
  return true;
}

void OptimizerCall::end(ThreadState& thread, bool /*has_returned*/) const {
  thread.optimizer = outer_;
  leave(thread);
  if (is_outermost_) thread.steps.end_update();
}

bool ScalerCall::begin(ThreadState& thread, Arguments arguments) {
  if (arguments.size() < 2 || !thread.is_outermost()) return false;
  thread.steps.begin_update(arguments[1]);
  return true;
}

void ScalerCall::end(ThreadState& thread, bool /*has_returned*/) { thread.steps.end_update(); }

bool CompilerCall::begin(ThreadState& thread, Arguments /*arguments*/) {
  enter(thread, thread.compilers++ == 0 ? "torch.compile" : "");
  return true;
}

void CompilerCall::end(ThreadState& thread, bool /*has_returned*/) const {
  --thread.compilers;
  leave(thread);
}

void note_optimizer(PyObject* optimizer) {
  // First, since it can start the garbage collector, and so let another thread in.
  WeakReference weak;
  weak.reset(optimizer);
  living_optimizers().push_back(weak);
  this_thread().steps.add_optimizer(optimizer, this_thread().is_outermost());
}

}  // namespace gpuprof::pytorch
