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

namespace gpuprof {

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

inline void add_once(Paths& paths, std::string path) {
  if (std::find(paths.begin(), paths.end(), path) == paths.end()) paths.push_back(std::move(path));
}

/// The paths below `root` that match a pattern, the highest version first.
inline Paths matches(const std::string& root, const char* pattern) {
  std::string escaped;
  for (const char c : root) escaped.append(c == '/' ? "" : "\\").push_back(c);
  glob_t found{};
  Paths paths;
  if (glob((escaped + pattern).c_str(), 0, nullptr, &found) == 0)
    paths.assign(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  std::sort(paths.begin(), paths.end(), [](const std::string& a, const std::string& b) {
    return strverscmp(a.c_str(), b.c_str()) > 0;
  });
  return paths;
}

/// Where NVIDIA's wheels, which PyTorch depends on, put it.
inline void add_wheels(Paths& folders, const std::string& packages) {
  for (const char* wheel : {"/nvidia/cu13/lib", "/nvidia/cuda_cupti/lib"})
    add_once(folders, packages + wheel);
}

/// `root` is a toolkit, a conda environment or a virtual environment.
inline void add_root(Paths& folders, const std::string& root) {
  for (const char* below : {"/lib64", "/lib", "/extras/CUPTI/lib64"})
    add_once(folders, root + below);
  for (const std::string& folder : matches(root, "/targets/*/lib")) add_once(folders, folder);
  for (const std::string& packages : matches(root, "/lib/python3*/*-packages"))
    add_wheels(folders, packages);
}

/// With the program's CUDA runtime, or among its Python packages.
inline Paths program_folders(const Paths& loaded) {
  Paths folders;
  for (const std::string& path : loaded) {
    if (is_named(path, "libcudart")) {
      add_once(folders, folder_of(path));
      // It is in ROOT/lib64, or in ROOT/targets/PLATFORM/lib.
      const std::string parent = folder_of(folder_of(path));
      const bool is_target = folder_of(parent).ends_with("/targets");
      add_root(folders, is_target ? folder_of(folder_of(parent)) : parent);
    }
    constexpr std::string_view kPackages = "-packages/";
    const size_t packages = path.rfind(kPackages);
    if (packages != std::string::npos)
      add_wheels(folders, path.substr(0, packages + kPackages.size() - 1));
  }
  return folders;
}

/// A cluster's module may do no more than put nvcc on the PATH.
inline Paths toolkits_on_path() {
  Paths roots;
  const char* variable = std::getenv("PATH");
  for (std::string_view rest = variable != nullptr ? variable : ""; !rest.empty();) {
    const std::string folder(rest.substr(0, rest.find(':')));
    rest.remove_prefix(std::min(rest.size(), folder.size() + 1));
    if (folder.starts_with('/') && access((folder + "/nvcc").c_str(), X_OK) == 0)
      roots.push_back(folder + "/..");
  }
  return roots;
}

inline Paths installed_folders(const std::string& collector_path) {
  Paths folders;
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX", "VIRTUAL_ENV"}) {
    if (const char* root = std::getenv(variable)) add_root(folders, root);
  }
  for (const std::string& root : toolkits_on_path()) add_root(folders, root);
  for (const std::string& root : matches("", "/usr/local/cuda*")) add_root(folders, root);
  add_root(folders, "/opt/cuda");
  if (!collector_path.empty()) {
    // The environment that gpuprof is installed in, and the copy that scripts/build fetches.
    const std::string own = folder_of(collector_path);
    add_root(folders, folder_of(folder_of(own)));
    add_once(folders, own + "/cupti");
  }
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

}  // namespace gpuprof
