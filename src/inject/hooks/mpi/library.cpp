#include "inject/hooks/mpi/library.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>

#include <atomic>
#include <bit>
#include <climits>
#include <cstring>
#include <optional>

namespace gpuprof::hooks {
namespace {

/// Copies the path, because opening a library within dl_iterate_phdr() could deadlock.
struct LoadedLibrary {
  size_t to_skip;
  std::array<char, PATH_MAX> path{};

  bool find() {
    return dl_iterate_phdr(
               [](dl_phdr_info* library, size_t /*size*/, void* data) {
                 auto& self = *static_cast<LoadedLibrary*>(data);
                 if (self.to_skip-- > 0) return 0;
                 std::strncpy(self.path.data(), library->dlpi_name, self.path.size() - 1);
                 return 1;
               },
               this) != 0;
  }
};

/// The first library that has MPI within its reach. It stays open, as its functions are kept.
void* library_with_mpi() {
  static constinit std::atomic<void*> known = nullptr;
  for (size_t index = 1; known == nullptr; ++index) {
    LoadedLibrary library{index};
    if (!library.find()) break;
    void* handle = dlopen(library.path.data(), RTLD_LAZY | RTLD_NOLOAD);
    if (handle == nullptr) continue;
    if (dlsym(handle, "PMPI_Initialized") != nullptr) {
      known = handle;
    } else {
      dlclose(handle);
    }
  }
  return known;
}

std::optional<Mpi> recognise_mpi() {
  // A program that names this variable holds the copy that is in use.
  void* world = dlsym(RTLD_DEFAULT, "ompi_mpi_comm_world");
  if (world == nullptr) world = find_mpi_symbol("ompi_mpi_comm_world");
  if (world != nullptr) {
    return Mpi{.handle_size = sizeof world,
               .world = reinterpret_cast<Word>(world),
               .in_place = 1,
               .status_ignore = 0,
               .proc_null = -2,
               .is_root = -4,
               .source_index = 0};
  }
  // MPICH's mpi.h names it, so all that share MPICH's ABI have it.
  if (find_mpi_symbol("MPIR_Dup_fn") != nullptr) {
    return Mpi{.handle_size = sizeof(int),
               .world = 0x44000000,
               .in_place = -1,
               .status_ignore = 1,
               .proc_null = -1,
               .is_root = -3,
               .source_index = 2};
  }
  return std::nullopt;
}

template <class Function>
bool bind(Function*& function, const char* name) {
  function = reinterpret_cast<Function*>(find_mpi_symbol(name));
  return function != nullptr;
}

}  // namespace

void* find_mpi_symbol(const char* name) {
  void* found = dlsym(RTLD_NEXT, name);
  if (void* library = found == nullptr ? library_with_mpi() : nullptr) found = dlsym(library, name);
  dlerror();
  return found;
}

const Mpi* Mpi::get() {
  static constinit std::optional<Mpi> mpi;
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] {
    std::optional<Mpi> found = recognise_mpi();
    if (found && bind(found->comm_rank, "PMPI_Comm_rank") &&
        bind(found->comm_size, "PMPI_Comm_size") &&
        bind(found->comm_remote_size, "PMPI_Comm_remote_size") &&
        bind(found->comm_test_inter, "PMPI_Comm_test_inter") &&
        bind(found->type_size, "PMPI_Type_size_x") && bind(found->get_count, "PMPI_Get_count"))
      mpi = found;
  });
  return mpi ? &*mpi : nullptr;
}

Word Mpi::handle_at(Word array, size_t index) const {
  return handle_size == sizeof(Word) ? std::bit_cast<const Word*>(array)[index]
                                     : std::bit_cast<const int*>(array)[index];
}

int64_t Mpi::bytes(int64_t count, Word type) const {
  int64_t size = 0;
  if (count > 0) type_size(type, &size);
  return count * size;
}

}  // namespace gpuprof::hooks
