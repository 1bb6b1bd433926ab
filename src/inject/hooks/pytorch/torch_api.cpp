#include "inject/hooks/pytorch/torch_api.h"

#include <dlfcn.h>

#include <algorithm>
#include <bit>

namespace gpuprof::pytorch {
namespace {

using Word = uint64_t;

/// In words from the start of the object.
struct Layout {
  // RecordFunction, whose inputs follow its sequence number.
  size_t sequence_number = 0;
  size_t forward_thread = 0;
  // ListImpl
  size_t elements = 0;
  // TensorImpl
  size_t rank = 0;
} layout;

// From the rank: room for five sizes and strides, the offset, the count and the type.
constexpr size_t kInlineSizes = 5;
constexpr size_t kRankToType = 3 + 2 * kInlineSizes;

const Word* undefined_tensor = nullptr;
const Word* nested_tensor_vtable = nullptr;
/// Those of at::ScalarType that are used. Later ones are given no name.
std::array<std::string_view, 64> type_names;

template <class Pointer>
bool find_symbol(Pointer& pointer, const char* symbol) {
  static void* library = dlopen("libtorch_cpu.so", RTLD_LAZY | RTLD_NOLOAD);
  if (library != nullptr) pointer = reinterpret_cast<Pointer>(dlsym(library, symbol));
  return pointer != nullptr;
}

const Word* words_of(const RecordFunction& function) {
  return reinterpret_cast<const Word*>(&function);
}

/// caffe2::TypeMeta's table has 255 entries, each of which ends in a string_view.
bool find_type_names() {
  constexpr size_t kEntrySize = 9;
  constexpr size_t kFloat = 6;
  constexpr std::string_view kFloatName = "float";
  const Word* (*table)() = nullptr;
  if (!find_symbol(table, "_ZN6caffe28TypeMeta13typeMetaDatasEv")) return false;
  const auto name_words = [&](size_t type) { return table() + (type + 1) * kEntrySize - 2; };
  // c10's own string_view, in older versions, has the size last.
  const size_t size_at = name_words(kFloat)[0] == kFloatName.size() ? 0 : 1;
  if (name_words(kFloat)[size_at] != kFloatName.size() || table()[kFloat * kEntrySize] != 4 ||
      table()[(kFloat + 1) * kEntrySize] != sizeof(double))
    return false;
  for (size_t type = 0; type < type_names.size(); ++type) {
    if (table()[type * kEntrySize] == 0) continue;
    type_names.at(type) = {std::bit_cast<const char*>(name_words(type)[1 - size_at]),
                           name_words(type)[size_at]};
  }
  return type_names[kFloat] == kFloatName;
}

bool find_tensor_layout(const Word* tensor) {
  constexpr std::array<Word, 4> kRankAndSizes = {3, 3, 5, 7};
  constexpr Word kCount = Word{3} * 5 * 7;
  for (layout.rank = 6; layout.rank <= 10; ++layout.rank) {
    const Word* rank = tensor + layout.rank;
    if (std::equal(kRankAndSizes.begin(), kRankAndSizes.end(), rank))
      return rank[kRankToType - 1] == kCount &&
             type_of({{.object = tensor}, Value::kTensor}) == "double";
  }
  return false;
}

/// Those of aten::expand: the tensor, the list of its sizes, and False.
bool check_expand_inputs(std::span<const Value> inputs, const void* tensor) {
  constexpr uint32_t kBoolToList = 4;
  if (inputs.size() != 3 || inputs[0].tag != Value::kTensor || inputs[0].object != tensor)
    return false;
  torch.list_tag = inputs[1].tag;
  torch.bool_tag = inputs[2].tag;
  if ((torch.bool_tag != 9 && torch.bool_tag != 10) ||
      torch.list_tag != torch.bool_tag + kBoolToList)
    return false;
  // The counts of references take one word or two.
  for (layout.elements = 2; layout.elements <= 3; ++layout.elements) {
    const Word* vector = inputs[1].object + layout.elements;
    if (vector[1] - vector[0] != 3 * sizeof(Value)) continue;
    const Value& last = elements_of(inputs[1]).back();
    return last.tag == Value::kInt && last.integer == 7;
  }
  return false;
}

}  // namespace

void find_autograd_state() {
  find_symbol(torch.next_sequence_number, "_ZN2at15sequence_number4peekEv");
  find_symbol(torch.is_grad_enabled, "_ZN3c108GradMode10is_enabledEv");
}

bool find_record_function() {
  void (*construct)(void*, RecordScope) = nullptr;
  void (*destroy)(void*) = nullptr;
  if (torch.next_sequence_number == nullptr ||
      !find_symbol(construct, "_ZN2at14RecordFunctionC1ENS_11RecordScopeE") ||
      !find_symbol(destroy, "_ZN2at14RecordFunctionD1Ev") ||
      !find_symbol(torch.add_global_callback,
                   "_ZN2at17addGlobalCallbackENS_22RecordFunctionCallbackE") ||
      !find_symbol(torch.add_thread_callback,
                   "_ZN2at22addThreadLocalCallbackENS_22RecordFunctionCallbackE") ||
      !find_symbol(torch.remove_callback, "_ZN2at14removeCallbackEm") ||
      !find_symbol(torch.thread_id, "_ZN2at14RecordFunction15currentThreadIdEv") ||
      !find_symbol(torch.name_of, "_ZNK2at14RecordFunction4nameEv") ||
      !find_symbol(torch.is_async, "_ZNK2at14RecordFunction7isAsyncEv"))
    return false;
  // In a new one, only the sequence number and the debug handle are -1.
  alignas(16) std::array<Word, 256> words{};
  construct(words.data(), RecordScope::kNode);
  constexpr size_t kFirstPastCallbacks = 11;
  const auto next_unset = [&](size_t from) -> size_t {
    return std::find(words.begin() + std::min(from, words.size()), words.end(), ~Word{0}) -
           words.begin();
  };
  layout.sequence_number = next_unset(kFirstPastCallbacks);
  const size_t debug_handle = next_unset(layout.sequence_number + 1);
  layout.forward_thread = debug_handle - 3;
  destroy(words.data());
  // A string has one word or four, by the C++ ABI. PyTorch 2.4 added a map of keyword inputs.
  const size_t gap = debug_handle - layout.sequence_number;
  return (layout.sequence_number == 22 || layout.sequence_number == 25) && (gap == 9 || gap == 16);
}

uint64_t sequence_number_of(const RecordFunction& node) {
  return words_of(node)[layout.sequence_number];
}

uint64_t forward_thread_of(const RecordFunction& node) {
  return words_of(node)[layout.forward_thread];
}

bool find_inputs(const void* tensor, PyObject* expand) {
  static const void* expected = nullptr;
  static bool is_as_expected = false;
  if (!find_symbol(torch.is_tensor_list, "_ZNK3c106IValue12isTensorListEv") ||
      !find_symbol(undefined_tensor, "_ZN3c1019UndefinedTensorImpl10_singletonE") ||
      !find_type_names() || !find_tensor_layout(static_cast<const Word*>(tensor)))
    return false;
  // An object points past the first two words.
  if (find_symbol(nested_tensor_vtable, "_ZTVN2at6native16NestedTensorImplE"))
    nested_tensor_vtable += 2;
  expected = tensor;
  const auto check = [](const RecordFunction& function) -> std::unique_ptr<int> {
    if (std::string_view(torch.name_of(&function)) == "aten::expand")
      is_as_expected = check_expand_inputs(inputs_of(function), expected);
    return nullptr;
  };
  const uint64_t handle = torch.add_thread_callback({check, nullptr, RecordScope::kOperator, true});
  const Reference result(PyObject_CallNoArgs(expand));
  torch.remove_callback(handle);
  return is_as_expected;
}

std::span<const Value> inputs_of(const RecordFunction& function) {
  const Word* array = words_of(function) + layout.sequence_number + 1;
  return {std::bit_cast<const Value*>(array[0]), array[1]};
}

std::span<const Value> elements_of(const Value& list) {
  const Word* vector = list.object + layout.elements;
  return {std::bit_cast<const Value*>(vector[0]), std::bit_cast<const Value*>(vector[1])};
}

std::span<const int64_t> sizes_of(const Value& tensor) {
  if (tensor.object == undefined_tensor ||
      std::bit_cast<const Word*>(tensor.object[0]) == nested_tensor_vtable)
    return {};
  const Word* rank = tensor.object + layout.rank;
  return {*rank <= kInlineSizes ? reinterpret_cast<const int64_t*>(rank + 1)
                                : std::bit_cast<const int64_t*>(rank[1]),
          *rank};
}

std::string_view type_of(const Value& tensor) {
  const auto type = static_cast<uint16_t>(tensor.object[layout.rank + kRankToType]);
  return tensor.object != undefined_tensor && type < type_names.size() ? type_names.at(type) : "";
}

}  // namespace gpuprof::pytorch
