#include "inject/cupti/call_stacks.h"

#include <link.h>
#include <pthread.h>

#include <cstdio>
#include <memory>

#include "inject/python/backtraces.h"
#include "inject/runtime/thread_state.h"

namespace gpuprof::collector {
namespace {

/// With its record, it fits a chunk.
constexpr size_t kLargestStackCopy = 60 << 10;
constexpr uintptr_t kSmallestPage = 4096;

/// The driver calls within a runtime call have no rows of their own, and so need no stacks.
thread_local bool is_in_runtime_call = false;

/// The end of what is sure to be readable from `address` on.
uintptr_t end_of_stack(uintptr_t address) {
  thread_local std::array<uintptr_t, 2> bounds{};
  if (pthread_attr_t attributes;
      bounds[1] == 0 && pthread_getattr_np(pthread_self(), &attributes) == 0) {
    void* low = nullptr;
    size_t size = 0;
    pthread_attr_getstack(&attributes, &low, &size);
    pthread_attr_destroy(&attributes);
    bounds = {reinterpret_cast<uintptr_t>(low), reinterpret_cast<uintptr_t>(low) + size};
  }
  // A fiber has a stack of its own, whose size nothing tells.
  return address >= bounds[0] && address < bounds[1] ? bounds[1]
                                                     : (address | (kSmallestPage - 1)) + 1;
}

/// Not memcpy, which a target built with a sanitizer would check against its guard zones.
[[gnu::no_sanitize_address, gnu::no_sanitize_thread]] void copy_words(const void* from,
                                                                      std::string& to) {
  const auto* source = static_cast<const volatile uint64_t*>(from);
  char* const target = to.data();
  for (size_t at = 0, size = to.size(); at + sizeof *source <= size; at += sizeof *source) {
    const uint64_t word = *source++;
    __builtin_memcpy(target + at, &word, sizeof word);
  }
}

/// The lines of /proc/self/maps that are executable.
std::string list_code() {
  std::string lines;
  const std::unique_ptr<FILE, int (*)(FILE*)> maps(std::fopen("/proc/self/maps", "re"),
                                                   std::fclose);
  std::vector<char> buffer(PATH_MAX + 256);
  while (maps &&
         std::fgets(buffer.data(), static_cast<int>(buffer.size()), maps.get()) != nullptr) {
    const std::string_view line = buffer.data();
    const size_t permissions = line.find(' ') + 1;
    if (line.substr(permissions, 3).ends_with('x')) lines += line;
  }
  return lines;
}

}  // namespace

CallStackCopier::CallStackCopier(const ActivityDecoder& decoder, Process& process)
    : decoder_(decoder), process_(process) {
  // Before any call, since it also tells gpuprof to keep the calls back for their stacks.
  settings().copies_call_stacks ? define_code_if_changed()
                                : process_.define_name(spool::RecordType::kCodeMap, 0, "");
}

bool CallStackCopier::is_wanted() {
  return std::ranges::any_of(settings().backtrace_thresholds,
                             [](int64_t threshold) { return threshold >= 0; });
}

int64_t CallStackCopier::threshold(CUpti_CallbackDomain domain, CUpti_CallbackId id) const {
  const CallTable& calls = decoder_.calls(domain);
  return calls.is_recorded(id) ? settings().backtrace_thresholds.at(calls.facts(id).group) : -1;
}

void CallStackCopier::on_call(CUpti_CallbackDomain domain, CUpti_CallbackId id,
                              const CUpti_CallbackData& call) {
  const bool is_entry = call.callbackSite == CUPTI_API_ENTER;
  const int64_t shortest = threshold(domain, id);
  if (shortest < 0 || call.correlationData == nullptr) return;
  if (domain == CUPTI_CB_DOMAIN_RUNTIME_API) {
    is_in_runtime_call = is_entry;
  } else if (is_in_runtime_call) {
    return;
  }
  const spool::Timestamp now = spool::read_clock();
  if (is_entry) {
    *call.correlationData = now;
    return;
  }
  const auto start = static_cast<spool::Timestamp>(*call.correlationData);
  const spool::Timestamp paused_at = attachment.header->paused_at;
  if (start <= 0 || now - start < shortest || (paused_at != 0 && start >= paused_at)) return;
  const Interval time{Nanos(start), Nanos(now)};
  if (settings().copies_call_stacks) copy_stack(call.correlationId, time);
  if (!settings().python.has_cuda_backtraces) return;
  const uint32_t name = decoder_.calls(domain).name_of(id, process_);
  if (const ThreadScope thread; thread)
    write_python_backtrace(thread->stream, {{}, name, time, call.correlationId});
}

// It records the state of its caller, whose part of the stack holds still meanwhile.
[[gnu::noinline]] void CallStackCopier::copy_stack(uint32_t correlation, Interval time) {
  const void* const top = __builtin_dwarf_cfa();
  const auto address = reinterpret_cast<uintptr_t>(top);
  const size_t size = end_of_stack(address) - address;
  const spool::StackCopyRecord record{{},
                                      correlation,
                                      time,
                                      reinterpret_cast<uintptr_t>(__builtin_return_address(0)),
                                      address,
                                      *static_cast<uintptr_t*>(__builtin_frame_address(0)),
                                      size > kLargestStackCopy ? 1U : 0U};
  define_code_if_changed();
  const ThreadScope thread;
  if (!thread) return;
  thread->scratch.resize(std::min(size, kLargestStackCopy));
  copy_words(top, thread->scratch);
  thread->stream.write(spool::RecordType::kStackCopy, record, thread->scratch);
}

void CallStackCopier::define_code_if_changed() {
  uint64_t loads = 0;
  dl_iterate_phdr(
      [](dl_phdr_info* library, size_t /*size*/, void* out) {
        *static_cast<uint64_t*>(out) = library->dlpi_adds;
        return 1;
      },
      &loads);
  if (loads == loads_listed_) return;
  process_.define_name(spool::RecordType::kCodeMap, 0, list_code());
  loads_listed_ = loads;
}

}  // namespace gpuprof::collector
