#include "inject/cupti/cupti_library.h"

#include <dlfcn.h>

#include <optional>
#include <set>
#include <string_view>

#include "inject/cupti/cupti_search.h"

namespace gpuprof::collector {
namespace {

/// A CUPTI newer than the driver fails to start.
int newest_usable_major() {
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  const auto get_version = reinterpret_cast<int (*)(int*)>(
      driver != nullptr ? dlsym(driver, "cuDriverGetVersion") : nullptr);
  int version = 0;
  return get_version != nullptr && get_version(&version) == 0 ? version / 1000
                                                              : kNewestKnownCuptiMajor;
}

std::string own_library_path() {
  Dl_info self{};
  return dladdr(reinterpret_cast<void*>(&own_library_path), &self) != 0 ? self.dli_fname : "";
}

/// Gives the first symbol that is missing, or null.
const char* resolve(void* handle, CuptiLibrary& cupti) {
  const char* missing = nullptr;
  const auto optional = [handle]<class Function>(Function& function, const char* name) {
    function = reinterpret_cast<Function>(dlsym(handle, name));
  };
  const auto need = [&](auto& function, const char* name) {
    optional(function, name);
    if (function == nullptr && missing == nullptr) missing = name;
  };
  need(cupti.get_version, "cuptiGetVersion");
  need(cupti.get_result_string, "cuptiGetResultString");
  need(cupti.get_timestamp, "cuptiGetTimestamp");
  need(cupti.get_callback_name, "cuptiGetCallbackName");
  need(cupti.get_context_id, "cuptiGetContextId");
  need(cupti.get_stream_id, "cuptiGetStreamIdEx");
  need(cupti.subscribe, "cuptiSubscribe");
  need(cupti.enable_callback, "cuptiEnableCallback");
  need(cupti.enable_domain, "cuptiEnableDomain");
  need(cupti.set_thread_id_type, "cuptiSetThreadIdType");
  need(cupti.register_clock, "cuptiActivityRegisterTimestampCallback");
  need(cupti.register_buffer_callbacks, "cuptiActivityRegisterCallbacks");
  need(cupti.enable_kind, "cuptiActivityEnable");
  need(cupti.flush_all, "cuptiActivityFlushAll");
  need(cupti.next_record, "cuptiActivityGetNextRecord");
  need(cupti.dropped_records, "cuptiActivityGetNumDroppedRecords");
  optional(cupti.configure_unified_memory, "cuptiActivityConfigureUnifiedMemoryCounter");
  optional(cupti.get_graph_node_id, "cuptiGetGraphNodeId");
  optional(cupti.enable_runtime_call, "cuptiActivityEnableRuntimeApi");
  optional(cupti.enable_driver_call, "cuptiActivityEnableDriverApi");
  return missing;
}

std::string_view likely_cause(CUptiResult result) {
  switch (result) {
    case CUPTI_ERROR_NOT_INITIALIZED:
    case CUPTI_ERROR_UNKNOWN:
      return "there may be no usable GPU, a driver older than this CUPTI, or a stubs folder on "
             "LD_LIBRARY_PATH";
    case CUPTI_ERROR_VIRTUALIZED_DEVICE_NOT_SUPPORTED:
    case CUPTI_ERROR_VIRTUALIZED_DEVICE_INSUFFICIENT_PRIVILEGES:
      return "this virtual GPU does not allow profiling; ask its administrator to enable it";
    case CUPTI_ERROR_INSUFFICIENT_PRIVILEGES:
      return "profiling needs more privilege here; load the driver with "
             "NVreg_RestrictProfilingToAdminUsers=0";
    case CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED:
      return "another profiler or debugger is attached (Nsight, cuda-gdb or torch.profiler); run "
             "without it";
    case CUPTI_ERROR_CONFIDENTIAL_COMPUTING_NOT_SUPPORTED:
      return "confidential computing does not allow profiling";
    case CUPTI_ERROR_CMP_DEVICE_NOT_SUPPORTED: return "mining cards do not allow profiling";
    case CUPTI_ERROR_MIG_DEVICE_NOT_SUPPORTED: return "this CUPTI does not support the MIG device";
    case CUPTI_ERROR_SLI_DEVICE_NOT_SUPPORTED: return "this CUPTI does not support SLI";
    case CUPTI_ERROR_WSL_DEVICE_NOT_SUPPORTED:
      return "this CUPTI does not support the device under WSL";
    default: return "";
  }
}

/// Loads a candidate, but calls nothing in it. `failure` stays empty for a bare name that the
/// loader does not find, which was only a guess.
std::optional<CuptiLibrary> open_cupti(const std::string& path, std::string& failure) {
  void* handle = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
  if (handle == nullptr) {
    const char* reason = dlerror();
    if (path.find('/') != std::string::npos || std::getenv("GPUPROF_CUPTI") != nullptr)
      failure = std::string("CUPTI cannot be loaded: ") + (reason != nullptr ? reason : path);
    return std::nullopt;
  }
  CuptiLibrary cupti;
  if (const char* missing = resolve(handle, cupti)) {
    failure = path + " lacks " + missing + "; set GPUPROF_CUPTI to a CUPTI 12 or 13";
    // Otherwise the program would get this copy when it asks for the same soname.
    dlclose(handle);
    return std::nullopt;
  }
  Dl_info found{};
  cupti.path =
      dladdr(reinterpret_cast<void*>(cupti.subscribe), &found) != 0 ? found.dli_fname : path;
  return cupti;
}

std::string explain_no_cupti(int newest_major) {
  if (newest_major < kOldestCuptiMajor) return "the driver is older than CUDA 12; upgrade it";
  return "no CUPTI library was found for this driver (CUDA " + std::to_string(newest_major) +
         "); install the CUDA Toolkit or NVIDIA's CUPTI wheel, or set GPUPROF_CUPTI to a "
         "libcupti.so";
}

}  // namespace

// A copy that refuses stays loaded, since it may have started threads or hooked the driver.
CuptiLibrary CuptiLibrary::start(CUpti_CallbackFunc callback, std::string& failures) {
  const int newest_major = newest_usable_major();
  const auto add_failure = [&failures](const std::string& failure) {
    if (!failure.empty()) failures.append(failures.empty() ? "" : "; ").append(failure);
  };
  CuptiLibrary first_refused;
  std::set<std::string> refused;
  for (const std::string& path : cupti_candidates(newest_major, own_library_path())) {
    std::string failure;
    std::optional<CuptiLibrary> cupti = open_cupti(path, failure);
    add_failure(failure);
    // Links and bare names can lead to the same copy again.
    if (!cupti || refused.contains(cupti->path)) continue;
    cupti->get_version(&cupti->version);
    // Subscribing is CUPTI's lock. Without it, any other call could take another tool's records.
    const CUptiResult result = cupti->subscribe(&cupti->subscriber, callback, nullptr);
    if (result == CUPTI_SUCCESS) return *cupti;
    cupti->subscriber = nullptr;
    add_failure(cupti->path + " did not start: " + cupti->explain(result));
    if (refused.empty()) first_refused = *cupti;
    refused.insert(cupti->path);
    // Another copy would not know of the tool that holds this one, and would fight it.
    if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED) break;
  }
  if (failures.empty()) failures = explain_no_cupti(newest_major);
  return first_refused;
}

std::string CuptiLibrary::explain(CUptiResult result) const {
  const char* name = nullptr;
  get_result_string(result, &name);
  std::string text =
      std::string(name != nullptr ? name : "error") + " (" + std::to_string(result) + ")";
  const std::string_view cause = likely_cause(result);
  return cause.empty() ? text : text.append(": ").append(cause);
}

}  // namespace gpuprof::collector
