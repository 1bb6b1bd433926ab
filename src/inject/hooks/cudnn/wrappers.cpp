#include "inject/hooks/cudnn/wrappers.h"

#include <cstring>

#include "inject/runtime/hook_api.h"

namespace gpuprof::hooks {
namespace {

/// cuDNN 9 has about 110 functions that are traced.
constexpr size_t kMostFunctions = 192;
/// The longest of them, cudnnNormalizationBackward, takes 33 arguments.
constexpr size_t kMostWords = 36;

struct Wrapped {
  std::array<char, 96> text{};
  collector::LibraryName name{nullptr};
  /// Set last.
  std::atomic<void*> real = nullptr;
};

constinit collector::LibraryName domain{kCudnnDomain.data()};
constinit std::array<Wrapped, kMostFunctions> wrapped;
constinit std::atomic<size_t> wrapped_count = 0;

template <size_t>
using Word = intptr_t;

template <class Words>
struct Wrappers;

// cuDNN's functions take pointers, integers and a few floating-point numbers, and return an
// integer. The numbers have registers of their own, so one signature with more than enough of each
// kind forwards them all, and cuDNN's headers are not needed.
template <size_t... Index>
struct Wrappers<std::index_sequence<Index...>> {
  using Function = intptr_t(double, double, double, double, Word<Index>...);

  template <size_t Slot>
  static intptr_t call(double a, double b, double c, double d, Word<Index>... words) {
    const bool is_pushed = collector::gpuprof_push_range(&domain, &wrapped[Slot].name);
    const intptr_t result =
        reinterpret_cast<Function*>(wrapped[Slot].real.load())(a, b, c, d, words...);
    if (is_pushed) collector::gpuprof_pop_range(&domain);
    return result;
  }

  template <size_t... Slot>
  static constexpr std::array<Function*, kMostFunctions> all(
      std::index_sequence<Slot...> /*slots*/) {
    return {call<Slot>...};
  }
};

constexpr auto kWrappers =
    Wrappers<std::make_index_sequence<kMostWords>>::all(std::make_index_sequence<kMostFunctions>());

}  // namespace

void* wrap_cudnn_function(const char* name, void* real) {
  if (!collector::gpuprof_attach()) return real;
  for (size_t slot = 0; slot < kMostFunctions; ++slot) {
    if (wrapped[slot].real == real && std::strcmp(wrapped[slot].text.data(), name) == 0)
      return reinterpret_cast<void*>(kWrappers[slot]);
  }
  const size_t slot = wrapped_count++;
  if (slot == kMostFunctions)
    collector::gpuprof_warn("cudnn-functions",
                            "uses so many cuDNN functions that some are not traced");
  if (slot >= kMostFunctions) return real;
  Wrapped& entry = wrapped[slot];
  entry.name.text = std::strncpy(entry.text.data(), name, entry.text.size() - 1);
  entry.real = real;
  return reinterpret_cast<void*>(kWrappers[slot]);
}

}  // namespace gpuprof::hooks
