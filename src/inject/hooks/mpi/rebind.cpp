#include "inject/hooks/mpi/library.h"
#include "inject/hooks/shared/loaded_object.h"

namespace gpuprof::hooks {

void rebind_imports(Replacement* replacement) {
  for_each_loaded_object([replacement](const LoadedObject& object) {
    object.for_each_import([&](const Elf64_Sym& symbol, const char* name, uintptr_t slot) {
      if (void* function = symbol.st_shndx == SHN_UNDEF ? replacement(name) : nullptr)
        object.store(slot, function);
    });
  });
}

}  // namespace gpuprof::hooks
