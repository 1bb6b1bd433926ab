// What NVTX and the CUDA driver call. Each returns 1 whatever happens, since on 0 they would
// unload the library.

#include <pthread.h>

#include "inject/cupti/cuda_tracer.h"
#include "inject/nvtx/nvtx_events.h"
#include "inject/runtime/pytorch_detection.h"
#include "inject/runtime/window_trigger.h"

namespace gpuprof::collector {
namespace {

using DomainHandle = nvtxDomainHandle_t;
using Attributes = const nvtxEventAttributes_t*;
using PayloadArray = const nvtxPayloadData_t*;

/// One module's table of hooks, in one of the libraries that embed NVTX.
class HookTable {
 public:
  HookTable(const NvtxExportTableCallbacks& callbacks, NvtxCallbackModule module) {
    if (callbacks.GetModuleFunctionTable(module, &table_, &size_) == 0 || table_ == nullptr)
      size_ = 0;
  }

  template <class Hook>
  void set(unsigned id, Hook hook) const {
    if (id < size_ && table_[id] != nullptr)
      *table_[id] = reinterpret_cast<NvtxFunctionPointer>(+hook);
  }

 private:
  NvtxFunctionTable table_ = nullptr;
  unsigned size_ = 0;
};

/// NVTX has each of these for attributes, for narrow text and for wide text, with ids in a row.
template <class Text>
void hook_events(const HookTable& core, unsigned variant) {
  core.set(NVTX_CBID_CORE_MarkEx + variant,
           [](Text text) { mark(default_domain, message_of(text)); });
  core.set(NVTX_CBID_CORE_RangeStartEx + variant,
           [](Text text) { return start_range(default_domain, message_of(text)); });
  core.set(NVTX_CBID_CORE_RangePushEx + variant,
           [](Text text) { return push_range(default_domain, message_of(text)); });
}

/// And each of these for narrow and for wide text.
template <class Text>
void hook_names(const NvtxExportTableCallbacks& callbacks, unsigned variant) {
  const HookTable core(callbacks, NVTX_CB_MODULE_CORE);
  core.set(NVTX_CBID_CORE_NameCategoryA + variant, [](uint32_t category, Text name) {
    shielded([&] { name_category(nullptr, category, to_utf8(name)); });
  });
  core.set(NVTX_CBID_CORE_NameOsThreadA + variant,
           [](uint32_t tid, Text name) { shielded([&] { name_thread(tid, to_utf8(name)); }); });

  const HookTable domains(callbacks, NVTX_CB_MODULE_CORE2);
  domains.set(NVTX_CBID_CORE2_DomainNameCategoryA + variant,
              [](DomainHandle domain, uint32_t category, Text name) {
                shielded([&] { name_category(domain, category, to_utf8(name)); });
              });
  domains.set(NVTX_CBID_CORE2_DomainRegisterStringA + variant,
              [](DomainHandle /*domain*/, Text text) {
                return shielded([&] { return register_string(to_utf8(text)); });
              });
  domains.set(NVTX_CBID_CORE2_DomainCreateA + variant,
              [](Text name) { return shielded([&] { return create_domain(to_utf8(name)); }); });

  const auto name_stream = [](void* stream, Text name) {
    shielded([&] { name_cuda_stream(stream, to_utf8(name)); });
  };
  HookTable(callbacks, NVTX_CB_MODULE_CUDA)
      .set(NVTX_CBID_CUDA_NameCuStreamA + variant, name_stream);
  HookTable(callbacks, NVTX_CB_MODULE_CUDART)
      .set(NVTX_CBID_CUDART_NameCudaStreamA + variant, name_stream);
}

void hook_nvtx(const NvtxExportTableCallbacks& callbacks) {
  const HookTable core(callbacks, NVTX_CB_MODULE_CORE);
  hook_events<Attributes>(core, 0);
  hook_events<const char*>(core, 1);
  hook_events<const wchar_t*>(core, 2);
  core.set(NVTX_CBID_CORE_RangeEnd, [](nvtxRangeId_t id) { end_range(default_domain, id, {}); });
  core.set(NVTX_CBID_CORE_RangePop, [] { return pop_range(default_domain, {}); });

  const HookTable domains(callbacks, NVTX_CB_MODULE_CORE2);
  domains.set(NVTX_CBID_CORE2_DomainMarkEx, [](DomainHandle domain, Attributes given) {
    mark(domain_of(domain), message_of(given));
  });
  domains.set(NVTX_CBID_CORE2_DomainRangeStartEx, [](DomainHandle domain, Attributes given) {
    return start_range(domain_of(domain), message_of(given));
  });
  domains.set(NVTX_CBID_CORE2_DomainRangeEnd,
              [](DomainHandle domain, nvtxRangeId_t id) { end_range(domain_of(domain), id, {}); });
  domains.set(NVTX_CBID_CORE2_DomainRangePushEx, [](DomainHandle domain, Attributes given) {
    return push_range(domain_of(domain), message_of(given));
  });
  domains.set(NVTX_CBID_CORE2_DomainRangePop,
              [](DomainHandle domain) { return pop_range(domain_of(domain), {}); });
  domains.set(NVTX_CBID_CORE2_DomainResourceCreate,
              [](DomainHandle /*domain*/, nvtxResourceAttributes_t* given) {
                shielded([&] { name_resource(given); });
                return nvtxResourceHandle_t{};
              });

  hook_names<const char*>(callbacks, 0);
  hook_names<const wchar_t*>(callbacks, 1);
}

void hook_payloads(const nvtxExtModuleSegment_t& segment) {
  const auto set = [&segment](size_t slot, auto hook) {
    if (slot < segment.slotCount) segment.functionSlots[slot] = reinterpret_cast<intptr_t>(+hook);
  };
  set(NVTX3EXT_CBID_nvtxPayloadSchemaRegister,
      [](DomainHandle domain, const nvtxPayloadSchemaAttr_t* schema) {
        return shielded([&] { return register_schema(domain_of(domain), schema); });
      });
  set(NVTX3EXT_CBID_nvtxPayloadEnumRegister,
      [](DomainHandle domain, const nvtxPayloadEnumAttr_t* schema) {
        return shielded([&] { return register_enum(domain_of(domain), schema); });
      });
  set(NVTX3EXT_CBID_nvtxMarkPayload, [](DomainHandle domain, PayloadArray data, size_t count) {
    mark(domain_of(domain), message_of(data, count));
  });
  set(NVTX3EXT_CBID_nvtxRangePushPayload, [](DomainHandle domain, PayloadArray data, size_t count) {
    return push_range(domain_of(domain), message_of(data, count));
  });
  set(NVTX3EXT_CBID_nvtxRangePopPayload, [](DomainHandle domain, PayloadArray data, size_t count) {
    return pop_range(domain_of(domain), message_of(data, count));
  });
  set(NVTX3EXT_CBID_nvtxRangeStartPayload,
      [](DomainHandle domain, PayloadArray data, size_t count) {
        return start_range(domain_of(domain), message_of(data, count));
      });
  set(NVTX3EXT_CBID_nvtxRangeEndPayload,
      [](DomainHandle domain, nvtxRangeId_t id, PayloadArray data, size_t count) {
        end_range(domain_of(domain), id, message_of(data, count));
      });
  set(NVTX3EXT_CBID_nvtxDomainIsEnabled, [](DomainHandle domain) -> uint8_t {
    return domain_of(domain).is_excluded == 0 || domain_of(domain).is_watched != 0 ? 1 : 0;
  });
}

bool attach_nvtx() {
  if (!attach()) return false;
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] { shielded(set_up_default_domain); });
  return true;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): NVIDIA chose the names.
extern "C" {

/// Called once by each library that embeds NVTX, at its first NVTX call.
[[gnu::visibility("default")]] int InitializeInjectionNvtx2(
    NvtxGetExportTableFunc_t get_export_table) {
  if (void* entry = entry_in_first_namespace(__func__))
    return reinterpret_cast<decltype(&InitializeInjectionNvtx2)>(entry)(get_export_table);
  if (get_export_table == nullptr || !attach_nvtx()) return 1;
  const auto* callbacks =
      static_cast<const NvtxExportTableCallbacks*>(get_export_table(NVTX_ETID_CALLBACKS));
  if (callbacks != nullptr && callbacks->struct_size >= sizeof *callbacks) hook_nvtx(*callbacks);
  return 1;
}

[[gnu::visibility("default")]] int InitializeInjectionNvtxExtension(nvtxExtModuleInfo_t* module) {
  if (void* entry = entry_in_first_namespace(__func__))
    return reinterpret_cast<decltype(&InitializeInjectionNvtxExtension)>(entry)(module);
  const bool is_payloads = module != nullptr && module->moduleId == NVTX_EXT_PAYLOAD_MODULEID &&
                           module->segmentsCount > 0;
  if (is_payloads && attach_nvtx()) hook_payloads(module->segments[0]);
  return 1;
}

/// Called by the driver within the first cuInit. After dlmopen() it stays with this copy of the
/// collector, since CUPTI must be loaded into the driver's namespace.
[[gnu::visibility("default")]] int InitializeInjection() {
  if (attach()) shielded(start_cuda_tracing);
  if (attach()) shielded(look_for_pytorch_early);
  return 1;
}

/// Called by gpuprof_start() and gpuprof_stop().
[[gnu::visibility("default")]] void gpuprof_switch_recording(int is_on) {
  if (!attach()) return;
  shielded([is_on] {
    current_process();
    if (settings().trigger == spool::Trigger::kProfilerApi) {
      is_on != 0 ? static_cast<void>(fire_trigger()) : release_trigger();
    } else if (settings().trigger == spool::Trigger::kNone &&
               attachment.header->edges.is_disarmed == 0) {
      spool::switch_window(*attachment.header, is_on != 0);
    }
  });
}
}
// NOLINTEND(readability-identifier-naming)

}  // namespace gpuprof::collector
