#include "analysis/pytorch/range_names.h"

#include "base/text/text.h"

namespace gpuprof::analysis {
namespace {

constexpr std::string_view kEnginePrefix = "autograd::engine::evaluate_function: ";

bool is_identifier(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, is_identifier_character);
}

/// Operators' namespaces are in lower case, unlike a C++ class that names a range after a method.
bool names_operator(std::string_view name) {
  const size_t colons = name.find("::");
  if (colons == name.npos) return name.starts_with("triton_") && is_identifier(name);
  return is_identifier(name.substr(0, colons)) && is_identifier(name.substr(colons + 2)) &&
         !(name[0] >= 'A' && name[0] <= 'Z');
}

PytorchRole role_of_name(std::string_view whole, bool has_operators) {
  using enum PytorchRole;
  if (whole.starts_with(kTracedModulePrefix)) return kModule;
  if (whole.ends_with("DataLoaderIter.__next__")) return kLoader;
  if (whole == "torch.autograd.backward" || whole == "torch.autograd.grad") return kBackwardPass;
  if (whole.starts_with("Optimizer.step#") ||
      (whole.starts_with("torch.optim.") && whole.ends_with(".step")))
    return kOptimizer;
  if (whole == "torch.compile") return kCompiling;
  if (!has_operators) return kOther;
  const std::string_view name = operator_name(whole);
  const std::string_view stem = name.substr(0, name.find_last_not_of("0123456789") + 1);
  if (whole.starts_with(kEnginePrefix) || name.starts_with("torch::autograd::") ||
      (is_identifier(name) && stem.ends_with("Backward") && stem != "Backward"))
    return kBackwardNode;
  return names_operator(name) ? kOperator : kOther;
}

}  // namespace

std::string_view operator_name(std::string_view range_name) {
  if (range_name.starts_with(kEnginePrefix)) range_name.remove_prefix(kEnginePrefix.size());
  return range_name.substr(0, range_name.find(", "));
}

std::optional<int64_t> sequence_number(std::string_view range_name) {
  constexpr std::string_view kMarker = ", seq = ";
  const size_t at = range_name.find(kMarker);
  if (at == range_name.npos) return std::nullopt;
  range_name.remove_prefix(at + kMarker.size());
  return parse_integer(range_name.substr(0, range_name.find(',')));
}

PytorchRoles::PytorchRoles(const Trace& trace) : trace_(trace) {
  bool has_operators = false;
  bool has_others = phases_ != kNone<StringId>;
  for (const StringId id : trace.strings.ids()) {
    has_operators |= trace.strings[id].starts_with("aten::");
    has_others |= role_of_name(trace.strings[id], false) != PytorchRole::kOther;
  }
  if (!has_operators && !has_others) return;
  for (const StringId id : trace.strings.ids())
    seen_ |= 1U << index_of(by_name_.emplace_back(role_of_name(trace.strings[id], has_operators)));
  if (phases_ != kNone<StringId>) seen_ |= 1U << index_of(PytorchRole::kModule);
}

PytorchRole PytorchRoles::of(StringId name, StringId domain) const {
  using enum PytorchRole;
  if (!any()) return kOther;
  if (domain == backward_) return kModuleBackward;
  if (domain != phases_) return by_name_[name];
  const std::string_view text = trace_.strings[name];
  if (text.starts_with("torch.")) return by_name_[name];
  return text == "Forward" || is_pytorch_step(text) ? kOther : kModule;
}

RangeId PytorchRoles::called_operator(const RangeIndex& index, RangeId range) const {
  RangeId outermost = kNone<RangeId>;
  for (; range != kNone<RangeId>; range = index.parent(range)) {
    if (of(trace_.ranges[range]) == PytorchRole::kOperator) outermost = range;
  }
  return outermost;
}

}  // namespace gpuprof::analysis
