// NVENC's functions have no symbols. Newer versions only add to the table, so the wrappers fit them
// too.

#include <ffnvcodec/nvEncodeAPI.h>

#include "inject/hooks/nvvideo/traced_call.h"

namespace gpuprof::hooks {
namespace {

template <auto Member>
struct EncoderFunction;

template <class Result, class... Parameters,
          Result (*NV_ENCODE_API_FUNCTION_LIST::*Member)(Parameters...)>
struct EncoderFunction<Member> {
  using Function = Result(Parameters...);

  /// The driver may give a program of another API version other functions.
  static void wrap(NV_ENCODE_API_FUNCTION_LIST& table, const char* text) {
    constexpr auto kWrappers = []<size_t... Slot>(std::index_sequence<Slot...> /*all*/) {
      return std::array{&call<Slot>...};
    }
    (std::make_index_sequence<kMostAddresses>());
    Function*& entry = table.*Member;
    if (entry == nullptr || std::ranges::count(kWrappers, entry) > 0) return;
    name.text = text;
    for (size_t slot = 0; slot < kMostAddresses; ++slot) {
      if (Function* held = nullptr;
          real[slot].compare_exchange_strong(held, entry) || held == entry) {
        entry = kWrappers[slot];
        return;
      }
    }
    warn_of_too_many_copies();
  }

  template <size_t Slot>
  static Result call(Parameters... arguments) {
    const Nanos start{collector::gpuprof_event_time()};
    const Result result = real[Slot].load(std::memory_order_relaxed)(arguments...);
    collector::record_call<kEncoderCall>(name, VideoCall{{start, start}});
    return result;
  }

  static inline constinit collector::LibraryName name{nullptr};
  static inline constinit std::array<std::atomic<Function*>, kMostAddresses> real{};
};

}  // namespace

void wrap_encoder_table(void* table) {
  auto& functions = *static_cast<NV_ENCODE_API_FUNCTION_LIST*>(table);
#define GPUPROF_FUNCTION(name) \
  EncoderFunction<&NV_ENCODE_API_FUNCTION_LIST::name>::wrap(functions, #name);
#include "nvenc.inc"
#undef GPUPROF_FUNCTION
}

}  // namespace gpuprof::hooks
