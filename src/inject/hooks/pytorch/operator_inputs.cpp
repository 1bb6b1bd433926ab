#include "inject/hooks/pytorch/operator_inputs.h"

#include <algorithm>
#include <charconv>

namespace gpuprof::pytorch {
namespace {

/// torch.profiler leaves out longer lists too.
constexpr size_t kLongestList = 30;

bool is_scalar(const Value& value) {
  return value.tag >= Value::kDouble && value.tag <= torch.bool_tag;
}

bool is_tensor_list(const Value& value) {
  return value.tag == torch.list_tag && torch.is_tensor_list(&value);
}

bool is_scalar_list(const Value& value) {
  if (value.tag != torch.list_tag || is_tensor_list(value)) return false;
  const std::span<const Value> elements = elements_of(value);
  return elements.empty() || (elements.size() <= kLongestList && is_scalar(elements.front()));
}

void append_integer(std::string& out, int64_t number) {
  std::array<char, 24> digits;
  const char* end = std::to_chars(digits.begin(), digits.end(), number).ptr;
  out.append(digits.data(), end - digits.data());
}

template <class Items, class Append>
void append_list(std::string& out, const Items& items, Append append, bool is_spaced = false) {
  out += '[';
  for (const auto& item : items) {
    if (&item != items.data()) out += ',';
    if (&item != items.data() && is_spaced) out += ' ';
    append(out, item);
  }
  out += ']';
}

void append_dims(std::string& out, const Value& value) {
  if (value.tag == Value::kTensor) {
    append_list(out, sizes_of(value), append_integer);
  } else if (is_tensor_list(value) && elements_of(value).size() <= kLongestList) {
    append_list(out, elements_of(value), append_dims);
  } else {
    out += "[]";
  }
}

void append_type(std::string& out, const Value& value) {
  out += '"';
  out += value.tag == Value::kTensor ? type_of(value)
         : is_scalar(value)          ? "Scalar"
         : is_tensor_list(value)     ? "TensorList"
         : is_scalar_list(value)     ? "ScalarList"
                                     : "";
  out += '"';
}

bool is_integer_or_bool(const Value& value) {
  return value.tag == Value::kInt || value.tag == torch.bool_tag;
}

void append_scalar(std::string& out, const Value& value) {
  if (value.tag == Value::kInt) append_integer(out, value.integer);
  if (value.tag == torch.bool_tag) out += value.boolean ? "True" : "False";
}

void append_concrete(std::string& out, const Value& value) {
  out += '"';
  if (is_scalar_list(value) && std::ranges::all_of(elements_of(value), is_integer_or_bool)) {
    append_list(out, elements_of(value), append_scalar, true);
  } else {
    append_scalar(out, value);
  }
  out += '"';
}

}  // namespace

void describe_inputs(std::span<const Value> inputs, std::string& out) {
  out = R"("Input Dims":)";
  append_list(out, inputs, append_dims);
  out += R"(,"Input type":)";
  append_list(out, inputs, append_type);
  out += R"(,"Concrete Inputs":)";
  append_list(out, inputs, append_concrete);
}

}  // namespace gpuprof::pytorch
