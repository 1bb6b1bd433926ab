#include "output/reports/cuda/collectives.h"

#include "base/json/json.h"
#include "base/text/text.h"

namespace gpuprof::output {
namespace {

/// An object's members, which are null if it has none such.
class PayloadMembers {
 public:
  explicit PayloadMembers(std::string_view text) : json_(Json::parse(text, nullptr, false)) {}

  Json operator[](const char* key) const {
    return json_.is_object() ? json_.value(key, Json()) : Json();
  }
  std::optional<int64_t> number(const char* key) const {
    const Json value = (*this)[key];
    return value.is_number_integer() && value.get<int64_t>() >= 0
               ? std::optional(value.get<int64_t>())
               : std::nullopt;
  }
  std::string text(const char* key) const {
    const Json value = (*this)[key];
    return value.is_string() ? value.get<std::string>() : value.is_number() ? value.dump() : "";
  }

 private:
  Json json_;
};

/// PyTorch spells a type as "Float" in one place, and as "float" or "c10::Half" in another.
std::optional<int64_t> size_of_type(std::string_view type) {
  const std::string name = to_lower(type.substr(type.rfind(':') + 1));
  if (name.starts_with("float8") || name.starts_with("float4") ||
      is_one_of(name, {"byte", "char", "bool", "signed char", "unsigned char"}))
    return 1;
  if (is_one_of(name, {"half", "bfloat16", "short", "short int", "uint16"})) return 2;
  if (is_one_of(name, {"float", "int", "uint32", "unsigned int", "complexhalf"})) return 4;
  if (is_one_of(name, {"double", "long", "long int", "uint64", "complexfloat", "complex<float>"}))
    return 8;
  if (is_one_of(name, {"complexdouble", "complex<double>"})) return 16;
  return std::nullopt;
}

std::optional<int64_t> product(std::optional<int64_t> a, std::optional<int64_t> b) {
  int64_t result = 0;
  return a >= 0 && b >= 0 && !__builtin_mul_overflow(*a, *b, &result) ? std::optional(result)
                                                                      : std::nullopt;
}

/// Of an operator's tensors, by the shapes that were recorded.
std::optional<int64_t> input_bytes(const PayloadMembers& members) {
  const Json shapes = members["Input Dims"];
  const Json types = members["Input type"];
  if (!shapes.is_array() || !types.is_array() || shapes.empty() || shapes.size() != types.size())
    return std::nullopt;
  int64_t total = 0;
  for (size_t i = 0; i < shapes.size(); ++i) {
    auto bytes = types[i].is_string() ? size_of_type(types[i].get<std::string>()) : std::nullopt;
    for (const Json& length : shapes[i])
      bytes = product(bytes, length.is_number_integer() ? length.get<int64_t>() : -1);
    if (!bytes) return std::nullopt;
    add_to(total, *bytes);
  }
  return total;
}

}  // namespace

CollectiveReader::CollectiveReader(const Trace& trace, const Trace& source) : trace_(trace) {
  for (const StringId id : source.strings.ids()) {
    if (!source.strings[id].starts_with('{') || !contains(source.strings[id], "No. of ranks"))
      continue;
    const PayloadMembers members(source.strings[id]);
    const std::string communicator = members.text("NCCL communicator ID");
    if (const auto ranks = members.number("No. of ranks");
        ranks && !is_one_of(communicator, {"", "0"}))
      communicator_sizes_[communicator] = *ranks;
  }
}

const Collective& CollectiveReader::of(const analysis::LibraryUse& use) {
  return known_.get({use.json, use.outer_json.value_or(kNone<StringId>)}, [&]() -> Collective {
    const PayloadMembers own(trace_.strings[use.json]);
    if (!use.outer_json) {
      const int64_t* size = find_value(communicator_sizes_, own.text("NCCL communicator ID"));
      return {own.number("Message size [bytes]"),
              size != nullptr ? *size : own.number("No. of ranks"), ""};
    }
    const PayloadMembers record(trace_.strings[*use.outer_json]);
    const auto bytes = product(record.number("In msg nelems"), size_of_type(record.text("dtype")));
    const std::string description = record.text("Process Group Description");
    return {bytes ? bytes : input_bytes(own), record.number("Group size"),
            is_one_of(description, {"", "undefined"}) ? record.text("Process Group Name")
                                                      : description};
  });
}

}  // namespace gpuprof::output
