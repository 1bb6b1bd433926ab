#pragma once

// Where CUPTI may be. It is all in a header because `gpuprof status` searches too, and links
// nothing of the collector.

#include <glob.h>
#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

namespace gpuprof::collector {

inline constexpr int kOldestCuptiMajor = 12;
inline constexpr int kNewestKnownCuptiMajor = 13;

namespace cupti_search {

using Paths = std::vector<std::string>;

inline Paths loaded_objects() {
  Paths paths;
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t /*size*/, void* found) {
        if (info->dlpi_name != nullptr) static_cast<Paths*>(found)->emplace_back(info->dlpi_name);
        return 0;
      },
      &paths);
  return paths;
}

inline std::string folder_of(const std::string& path) { return path.substr(0, path.rfind('/')); }

inline bool is_named(std::string_view path, std::string_view prefix) {
  return path.substr(path.rfind('/') + 1).starts_with(prefix);
}

/// Beside the program's CUDA runtime, or among its Python packages.
inline Paths program_folders(const Paths& loaded) {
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

inline Paths installed_folders(const std::string& collector_path) {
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
  if (!collector_path.empty()) folders.push_back(folder_of(collector_path) + "/cupti");
  return folders;
}

}  // namespace cupti_search

/// Best first. A second copy beside one that the program has loaded would have its own state.
inline std::vector<std::string> cupti_candidates(int newest_major,
                                                 const std::string& collector_path) {
  using namespace cupti_search;
  if (const char* chosen = std::getenv("GPUPROF_CUPTI")) return {chosen};
  const Paths loaded = loaded_objects();
  for (const std::string& path : loaded) {
    if (is_named(path, "libcupti.so") || is_named(path, "libcupti-")) return {path};
  }
  Paths paths;
  const auto add_from = [&](const Paths& folders, bool loader_path_too) {
    for (int major = newest_major; major >= kOldestCuptiMajor; --major) {
      const std::string name = "libcupti.so." + std::to_string(major);
      if (loader_path_too) paths.push_back(name);
      for (const std::string& folder : folders) {
        const std::string path = std::string(folder).append("/").append(name);
        if (access(path.c_str(), R_OK) == 0) paths.push_back(path);
      }
    }
  };
  add_from(program_folders(loaded), false);
  add_from(installed_folders(collector_path), true);
  return paths;
}

}  // namespace gpuprof::collector
