#include "inject/runtime/pytorch_api.h"

#include "inject/nvtx/nvtx_events.h"
#include "inject/runtime/pytorch_detection.h"
#include "inject/spool/payload_types.h"

namespace gpuprof::collector {
namespace {

thread_local bool holds_capture_window = false;

/// Writes a pop with the flag for the innermost range, and gives its nesting, or null.
Nesting* amend_range(const ThreadScope& thread, DomainId id, spool::NvtxRecord::Flag flag,
                     std::string_view name = {}) {
  const auto domain = std::bit_cast<Domain>(id);
  if (!thread || domain.index >= thread->nestings.size()) return nullptr;
  Nesting& nesting = thread->nestings[domain.index];
  if (nesting.depth == 0) return nullptr;
  const Nesting innermost{.depth = nesting.depth - 1};
  if ((nesting.unrecorded & innermost.level_bit()) == 0) {
    thread->stream.write(
        spool::RecordType::kPop,
        spool::NvtxRecord{
            {}, static_cast<uint32_t>(domain.id), flag, thread->event_time(), innermost.depth, 0},
        name);
  }
  return &nesting;
}

}  // namespace

void gpuprof_record_pytorch_version(const char* version) {
  spool::Header& header = *attachment.header;
  stop_looking_for_pytorch();
  if (header.hooked_pytorch++ == 0)
    to_utf8(version).copy(header.pytorch_version.data(), header.pytorch_version.size());
}

DomainId gpuprof_create_domain(std::string_view name) {
  return std::bit_cast<DomainId>(shielded([&] { return create_domain(name); }));
}

bool gpuprof_push_text_range(DomainId domain, std::string_view name, std::string_view members) {
  const nvtxPayloadData_t payload{spool::kJsonMembersSchema, members.size(), members.data()};
  return domain != DomainId{} &&
         push_range(std::bit_cast<Domain>(domain),
                    {.text = name, .payloads = {&payload, members.empty() ? 0U : 1U}}) != kNoRange;
}

void gpuprof_pop_text_range(DomainId domain) { pop_range(std::bit_cast<Domain>(domain), {}); }

bool gpuprof_push_provisional_range(DomainId domain, std::string_view name) {
  if (!gpuprof_push_text_range(domain, name, {})) return false;
  const ThreadScope thread;
  Nesting* nesting = amend_range(thread, domain, spool::NvtxRecord::kMakesProvisional);
  if (nesting != nullptr && std::exchange(holds_capture_window, false))
    nesting->trigger_depth = nesting->depth;
  return true;
}

void gpuprof_confirm_range(DomainId domain, std::string_view new_name) {
  amend_range(ThreadScope(), domain, spool::NvtxRecord::kConfirms, new_name);
}

void gpuprof_abandon_range(DomainId domain, bool is_confirmed) {
  const ThreadScope thread;
  Nesting* nesting = amend_range(thread, domain, spool::NvtxRecord::kAbandons);
  if (nesting == nullptr || nesting->trigger_depth != nesting->depth--) return;
  nesting->trigger_depth = 0;
  holds_capture_window = !is_confirmed;
  if (is_confirmed) release_trigger();
}

void gpuprof_record_tensor_memory(int32_t device, uint64_t address, int64_t bytes,
                                  int64_t allocated, int64_t reserved) {
  if (attachment.header->paused_at.load(std::memory_order_relaxed) != 0) return;
  const ThreadScope thread;
  if (!thread) return;
  const Nanos now(thread->event_time());
  thread->stream.write(spool::event_record<kTensorMemory>(
      TensorMemory{.time = {now, now},
                   .thread = id_at<ThreadId>(thread->stream.tid()),
                   .device = device,
                   .address = address,
                   .bytes = bytes,
                   .allocated = allocated,
                   .reserved = reserved}));
}

}  // namespace gpuprof::collector
