#include "collector/cupti_library.h"

#include <dlfcn.h>
#include <glob.h>
#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <string_view>
#include <vector>

namespace gpuprof::collector {
namespace {

constexpr const char* kOverrideVariable = "GPUPROF_CUPTI";
constexpr int kOldestMajor = 12;
constexpr int kNewestKnownMajor = 13;

using Paths = std::vector<std::string>;

Paths loaded_objects() {
  Paths paths;
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t /*size*/, void* found) {
        if (info->dlpi_name != nullptr) static_cast<Paths*>(found)->emplace_back(info->dlpi_name);
        return 0;
      },
      &paths);
  return paths;
}

std::string folder_of(const std::string& path) { return path.substr(0, path.rfind('/')); }

bool is_named(std::string_view path, std::string_view prefix) {
  return path.substr(path.rfind('/') + 1).starts_with(prefix);
}

/// A CUPTI newer than the driver fails to start.
int newest_usable_major() {
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  const auto get_version = reinterpret_cast<int (*)(int*)>(
      driver != nullptr ? dlsym(driver, "cuDriverGetVersion") : nullptr);
  int version = 0;
  return get_version != nullptr && get_version(&version) == 0 ? version / 1000 : kNewestKnownMajor;
}

/// Beside the program's CUDA runtime, or among its Python packages.
Paths program_folders(const Paths& loaded) {
  Paths folders;
  for (const std::string& path : loaded) {
    if (is_named(path, "libcudart")) folders.push_back(folder_of(path));
    constexpr std::string_view kPackages = "-packages/";
    const size_t packages = path.rfind(kPackages);
    if (packages == std::string::npos) continue;
    for (const char* wheel : {"nvidia/cu13/lib", "nvidia/cuda_cupti/lib"}) {
      const std::string folder = path.substr(0, packages + kPackages.size()) + wheel;
      if (std::find(folders.begin(), folders.end(), folder) == folders.end())
        folders.push_back(folder);
    }
  }
  return folders;
}

Paths installed_folders() {
  Paths roots;
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"}) {
    if (const char* root = std::getenv(variable)) roots.emplace_back(root);
  }
  glob_t toolkits{};
  if (glob("/usr/local/cuda*", 0, nullptr, &toolkits) == 0) {
    Paths found(toolkits.gl_pathv, toolkits.gl_pathv + toolkits.gl_pathc);
    std::sort(found.begin(), found.end(), [](const std::string& a, const std::string& b) {
      return strverscmp(a.c_str(), b.c_str()) > 0;
    });
    roots.insert(roots.end(), found.begin(), found.end());
  }
  globfree(&toolkits);
  roots.emplace_back("/opt/cuda");

  Paths folders;
  for (const std::string& root : roots) {
    for (const char* below : {"/lib64", "/lib", "/extras/CUPTI/lib64"})
      folders.push_back(root + below);
  }
  // The copy that scripts/build fetches on a machine without a toolkit.
  Dl_info self{};
  if (dladdr(reinterpret_cast<void*>(&installed_folders), &self) != 0)
    folders.push_back(folder_of(self.dli_fname) + "/cupti");
  return folders;
}

/// Best first. A second copy beside one that the program has loaded would have its own state.
Paths candidates(int newest_major) {
  if (const char* chosen = std::getenv(kOverrideVariable)) return {chosen};
  const Paths loaded = loaded_objects();
  for (const std::string& path : loaded) {
    if (is_named(path, "libcupti.so") || is_named(path, "libcupti-")) return {path};
  }
  Paths paths;
  const auto add_from = [&](const Paths& folders, bool loader_path_too) {
    for (int major = newest_major; major >= kOldestMajor; --major) {
      const std::string name = "libcupti.so." + std::to_string(major);
      if (loader_path_too) paths.push_back(name);
      for (const std::string& folder : folders) {
        const std::string path = std::string(folder).append("/").append(name);
        if (access(path.c_str(), R_OK) == 0) paths.push_back(path);
      }
    }
  };
  add_from(program_folders(loaded), false);
  add_from(installed_folders(), true);
  return paths;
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
  need(cupti.set_thread_id_type, "cuptiSetThreadIdType");
  need(cupti.register_clock, "cuptiActivityRegisterTimestampCallback");
  need(cupti.register_buffer_callbacks, "cuptiActivityRegisterCallbacks");
  need(cupti.enable_kind, "cuptiActivityEnable");
  need(cupti.flush_all, "cuptiActivityFlushAll");
  need(cupti.next_record, "cuptiActivityGetNextRecord");
  need(cupti.dropped_records, "cuptiActivityGetNumDroppedRecords");
  optional(cupti.enable_runtime_call, "cuptiActivityEnableRuntimeApi");
  optional(cupti.enable_driver_call, "cuptiActivityEnableDriverApi");
  return missing;
}

std::string_view likely_cause(int result) {
  switch (result) {
    case 15:
    case 999:
      return "there may be no usable GPU, a driver older than this CUPTI, or a stubs folder on "
             "LD_LIBRARY_PATH";
    case 33:
    case 40: return "this virtual GPU does not allow profiling; ask its administrator to enable it";
    case 35:
      return "profiling needs more privilege here; load the driver with "
             "NVreg_RestrictProfilingToAdminUsers=0";
    case 39:
      return "another profiler or debugger is attached (Nsight, cuda-gdb or torch.profiler); run "
             "without it";
    case 41: return "confidential computing does not allow profiling";
    case 42: return "mining cards do not allow profiling";
    case 43: return "this CUPTI does not support the MIG device";
    case 44: return "this CUPTI does not support SLI";
    case 45: return "this CUPTI does not support the device under WSL";
    default: return "";
  }
}

}  // namespace

std::optional<CuptiLibrary> CuptiLibrary::load(std::string& failure) {
  const int newest_major = newest_usable_major();
  failure = newest_major < kOldestMajor ? "the driver is older than CUDA 12; upgrade it"
                                        : "no CUPTI library was found for this driver (CUDA " +
                                              std::to_string(newest_major) +
                                              "); install the CUDA Toolkit or NVIDIA's CUPTI "
                                              "wheel, or set GPUPROF_CUPTI to a libcupti.so";
  for (const std::string& path : candidates(newest_major)) {
    void* handle = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
    if (handle == nullptr) {
      const char* reason = dlerror();
      if (path.find('/') != std::string::npos)
        failure = std::string("CUPTI cannot be loaded: ") + (reason != nullptr ? reason : path);
      continue;
    }
    CuptiLibrary cupti;
    if (const char* missing = resolve(handle, cupti)) {
      failure = path + " lacks " + missing + "; set GPUPROF_CUPTI to a CUPTI 12 or 13";
      continue;
    }
    Dl_info found{};
    cupti.path =
        dladdr(reinterpret_cast<void*>(cupti.subscribe), &found) != 0 ? found.dli_fname : path;
    cupti.get_version(&cupti.version);
    return cupti;
  }
  return std::nullopt;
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
