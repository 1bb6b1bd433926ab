#include "inject/hooks/pytorch/callbacks.h"

#include <cstring>

#include "inject/hooks/pytorch/operator_inputs.h"

namespace gpuprof::pytorch {
namespace {

bool records_shapes = false;

bool records_operators() { return domains.operators != collector::DomainId{}; }

/// Ends the backward domain's range and starts `owner`'s, so that the domain stays flat.
void show_owner(ThreadState& thread, const Label* owner) {
  if (owner == thread.backward_owner) return;
  if (thread.backward_owner != nullptr) collector::gpuprof_pop_text_range(domains.backward);
  const bool is_shown =
      owner != nullptr && collector::gpuprof_push_text_range(domains.backward, owner->path, {});
  thread.backward_owner = is_shown ? owner : nullptr;
}

std::unique_ptr<int> start_operator(const RecordFunction& function) {
  constexpr std::string_view kEvaluationPrefix = "autograd::engine::evaluate_function: ";
  const char* name = torch.name_of(&function);
  const bool is_evaluation =
      std::strncmp(name, kEvaluationPrefix.data(), kEvaluationPrefix.size()) == 0;
  // An asynchronous one ends on another thread.
  if ((!is_evaluation && !records_operators()) || torch.is_async(&function)) return nullptr;
  unless_out_of_memory([&] {
    ThreadState& thread = this_thread();
    if (thread.compilers > 0) return;
    thread.scratch.clear();
    if (records_shapes && !inputs_of(function).empty())
      describe_inputs(inputs_of(function), thread.scratch);
    thread.open_calls.push_back({&function,
                                 is_evaluation ? OpenCall::kEvaluation : OpenCall::kOperator, false,
                                 thread.backward_owner});
    if (is_evaluation) ++thread.nodes;
    thread.open_calls.back().has_range =
        collector::gpuprof_push_text_range(domains.operators, name, thread.scratch);
  });
  return nullptr;
}

std::unique_ptr<int> start_node(const RecordFunction& node) {
  unless_out_of_memory([&] {
    ThreadState& thread = this_thread();
    if (thread.compilers > 0) return;
    thread.open_calls.push_back({&node, OpenCall::kNode, false, thread.backward_owner});
    ++thread.nodes;
    const Label* owner = owner_of_node(forward_thread_of(node), sequence_number_of(node));
    show_owner(thread, owner != nullptr ? owner : thread.enclosing_owner);
    thread.open_calls.back().has_range =
        records_operators() &&
        collector::gpuprof_push_text_range(domains.operators, torch.name_of(&node), {});
  });
  return nullptr;
}

void end_innermost_call(ThreadState& thread) {
  const OpenCall call = thread.open_calls.back();
  thread.open_calls.pop_back();
  if (call.kind == OpenCall::kEvaluation) show_owner(thread, call.outer_owner);
  if (call.has_range) collector::gpuprof_pop_text_range(domains.operators);
  if (call.kind != OpenCall::kOperator) --thread.nodes;
  if (call.kind != OpenCall::kNode) return;
  // The evaluation goes on to sum the node's gradients, as for a bias, and that is the module's
  // too.
  if (thread.open_calls.empty() || thread.open_calls.back().kind != OpenCall::kEvaluation)
    show_owner(thread, call.outer_owner);
}

void end_call(const RecordFunction& function, void* /*context*/) {
  ThreadState* thread = current_thread;
  if (thread == nullptr) return;
  // It is the innermost, unless it was skipped, or Python code ends its calls out of order.
  for (size_t depth = thread->open_calls.size(); depth-- > 0;) {
    if (thread->open_calls[depth].function != &function) continue;
    while (thread->open_calls.size() > depth) end_innermost_call(*thread);
    return;
  }
}

}  // namespace

void add_callbacks(bool with_shapes) {
  records_shapes = with_shapes;
  // Never with inputs: PyTorch would hold on to the gradients, and so have to copy them.
  torch.add_global_callback({start_node, end_call, RecordScope::kNode, false});
  if (records_operators())
    torch.add_global_callback({start_operator, end_call, RecordScope::kOperator, with_shapes});
}

void BackwardPass::begin(ThreadState& thread) {
  // The call itself is yet to be counted.
  outer_level = std::exchange(thread.pass_level, thread.depth + 1 + thread.nodes);
  if (domains.backward == collector::DomainId{}) return;
  thread.node_owners.assign_new_nodes(thread.module.label);
  outer_owner = thread.backward_owner;
  outer_enclosing_owner = std::exchange(thread.enclosing_owner, outer_owner);
  show_owner(thread, nullptr);
  // Evaluations have the scope of operators, which cost more while it has a callback. Autograd's
  // threads inherit this one for the length of the pass.
  if (!records_operators() && thread.nodes == 0)
    callback = torch.add_thread_callback({start_operator, end_call, RecordScope::kOperator, false});
}

void BackwardPass::end(ThreadState& thread) const {
  // Greenlets can end their calls in any order.
  thread.pass_level = thread.depth > 0 ? outer_level : 0;
  if (callback != 0) torch.remove_callback(callback);
  thread.enclosing_owner = outer_enclosing_owner;
  show_owner(thread, outer_owner);
}

}  // namespace gpuprof::pytorch
