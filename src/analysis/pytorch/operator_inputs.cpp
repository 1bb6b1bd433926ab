#include "analysis/pytorch/operator_inputs.h"

#include <fmt/ranges.h>

#include "analysis/pytorch/payload.h"
#include "base/text/text.h"

namespace gpuprof::analysis {
namespace {

struct NamedType {
  std::string_view in_pytorch;
  DataType type;
};

constexpr auto kDataTypes = std::to_array<NamedType>({
    {"double", {"fp64", 8}},
    {"float", {"fp32", 4}},
    {"", {"tf32", 4}},
    {"c10::Half", {"fp16", 2}},
    {"c10::BFloat16", {"bf16", 2}},
    {"c10::Float8", {"fp8", 1}},
    {"long int", {"int64", 8}},
    {"long", {"int64", 8}},
    {"int", {"int32", 4}},
    {"short int", {"int16", 2}},
    {"short", {"int16", 2}},
    {"signed char", {"int8", 1}},
    {"unsigned char", {"uint8", 1}},
    {"bool", {"bool", 1}},
});

/// Nothing for a list of tensors, whose shapes nest.
std::optional<std::vector<int64_t>> whole_numbers(const Json& list) {
  std::vector<int64_t> numbers;
  if (!list.is_array()) return std::nullopt;
  for (const Json& item : list) {
    if (!item.is_boolean() && (!item.is_number_integer() || item.get<int64_t>() < 0))
      return std::nullopt;
    numbers.push_back(item.is_boolean() ? (item.get<bool>() ? 1 : 0) : item.get<int64_t>());
  }
  return numbers;
}

/// From "2", "False" or "[True, False]".
std::optional<std::vector<int64_t>> read_concrete(std::string_view text) {
  if (text.empty()) return std::nullopt;
  const std::string list = text.starts_with('[') ? std::string(text) : fmt::format("[{}]", text);
  return whole_numbers(Json::parse(to_lower(list), nullptr, false));
}

std::string_view text_at(const Json& object, const char* key, size_t index) {
  const auto list = object.find(key);
  if (list == object.end() || !list->is_array() || index >= list->size()) return {};
  const auto* text = (*list)[index].get_ptr<const std::string*>();
  return text != nullptr ? std::string_view(*text) : std::string_view();
}

Json sizes_in_name(std::string_view name) {
  constexpr std::string_view kMarker = ", sizes = ";
  const size_t at = name.find(kMarker);
  if (at == name.npos) return {};
  name.remove_prefix(at + kMarker.size());
  const std::string_view sizes = name.substr(0, name.find(", input_op_ids"));
  return parse_payload(fmt::format("{{\"sizes\":{}}}", sizes)).value("sizes", Json());
}

}  // namespace

DataType data_type_named(std::string_view name) {
  if (name.starts_with("c10::Float8")) name = "c10::Float8";
  const NamedType* known = find_first(kDataTypes, [name](const NamedType& each) {
    return !name.empty() && (each.in_pytorch == name || each.type.name == name);
  });
  return known != nullptr ? known->type : DataType{};
}

std::vector<OperatorInput> read_operator_inputs(std::string_view name, std::string_view payload) {
  const Json arguments = parse_payload(payload);
  const Json shapes =
      arguments.value("Input Dims", arguments.value("Input dims", sizes_in_name(name)));
  std::vector<OperatorInput> inputs;
  for (size_t i = 0; shapes.is_array() && i < shapes.size(); ++i) {
    inputs.push_back({whole_numbers(shapes[i]).value_or(TensorShape()),
                      data_type_named(text_at(arguments, "Input type", i)),
                      read_concrete(text_at(arguments, "Concrete Inputs", i))});
  }
  return inputs;
}

std::string shape_text(const TensorShape& shape) {
  return fmt::format("{}", fmt::join(shape, "x"));
}

}  // namespace gpuprof::analysis
