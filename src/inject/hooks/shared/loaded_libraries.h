#pragma once

#include <dlfcn.h>
#include <link.h>

#include <array>
#include <climits>
#include <cstring>

namespace gpuprof::hooks {

/// A handle, to be closed, if that library is loaded and has the symbol within its reach.
inline void* open_if_it_has(const char* path, const char* symbol) {
  void* handle = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
  if (handle == nullptr || dlsym(handle, symbol) != nullptr) return handle;
  dlclose(handle);
  return nullptr;
}

/// The first answer of `find` that is not null. It is given the path of each library, even those
/// that were loaded with RTLD_LOCAL.
void* find_in_any_library(auto find) {
  // The path is copied, because opening a library within dl_iterate_phdr() could deadlock.
  struct Library {
    size_t to_skip;
    std::array<char, PATH_MAX> path{};
  };
  const auto copy_path = [](dl_phdr_info* library, size_t /*size*/, void* data) {
    auto& wanted = *static_cast<Library*>(data);
    if (wanted.to_skip-- > 0) return 0;
    std::strncpy(wanted.path.data(), library->dlpi_name, wanted.path.size() - 1);
    return 1;
  };
  for (size_t index = 1;; ++index) {
    Library library{index};
    if (dl_iterate_phdr(copy_path, &library) == 0) return nullptr;
    if (void* found = find(library.path.data())) return found;
  }
}

inline void* open_first_that_has(const char* symbol) {
  return find_in_any_library([symbol](const char* path) { return open_if_it_has(path, symbol); });
}

/// The program or library that holds an address, or null.
inline const link_map* object_at(const void* address) {
  Dl_info info{};
  void* object = nullptr;
  return dladdr1(address, &info, &object, RTLD_DL_LINKMAP) != 0 ? static_cast<link_map*>(object)
                                                                : nullptr;
}

inline void keep_loaded(const void* address) {
  if (const link_map* object = object_at(address)) dlopen(object->l_name, RTLD_LAZY | RTLD_NOLOAD);
}

/// It rises with each library that is loaded.
inline uint64_t count_of_loads() {
  uint64_t loads = 0;
  const auto read = [](dl_phdr_info* library, size_t /*size*/, void* data) {
    *static_cast<uint64_t*>(data) = library->dlpi_adds;
    return 1;
  };
  dl_iterate_phdr(read, &loads);
  return loads;
}

/// Both must be loaded.
inline bool was_loaded_before(const link_map& first, const link_map& second) {
  std::array<ElfW(Addr), 2> bases = {first.l_addr, second.l_addr};
  const auto which = [](dl_phdr_info* library, size_t /*size*/, void* data) {
    const auto* base = static_cast<ElfW(Addr)*>(data);
    return library->dlpi_addr == base[0] ? 1 : library->dlpi_addr == base[1] ? 2 : 0;
  };
  return dl_iterate_phdr(which, bases.data()) == 1;
}

}  // namespace gpuprof::hooks
