#pragma once

#include <cstdint>
#include <string_view>

// What the collector exports for hooks/pytorch/ and hooks/pytorch_memory/, beside hook_api.h.

namespace gpuprof::collector {

/// Holds the values of --pytorch.
inline constexpr const char* kPytorchVariable = "GPUPROF_PYTORCH";

/// An NVTX domain. Zero if it could not be made.
enum class DomainId : uint64_t {};

#pragma GCC visibility push(default)
extern "C" {

void gpuprof_record_pytorch_version(const char* version);

DomainId gpuprof_create_domain(std::string_view name);

/// `members` are those of the payload's JSON object, without its braces, or empty for no payload.
/// The range needs a pop only if the result is true.
bool gpuprof_push_text_range(DomainId domain, std::string_view name, std::string_view members);
void gpuprof_pop_text_range(DomainId domain);

/// Starts a range that may turn out to be nothing, or never get a pop. See spool::NvtxRecord.
bool gpuprof_push_provisional_range(DomainId domain, std::string_view name);
/// The innermost range lasts at least until now. An empty name leaves it its own.
void gpuprof_confirm_range(DomainId domain, std::string_view new_name);
/// In place of a pop. If the range was not confirmed, a capture window that it opened stays open
/// for the thread's next provisional range.
void gpuprof_abandon_range(DomainId domain, bool is_confirmed);

/// As in TensorMemory.
void gpuprof_record_tensor_memory(int32_t device, uint64_t address, int64_t bytes,
                                  int64_t allocated, int64_t reserved);
}
#pragma GCC visibility pop

}  // namespace gpuprof::collector
