#pragma once

#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <bit>
#include <cstdint>
#include <span>

namespace gpuprof::hooks {

inline bool fills_import_slot(const Elf64_Rela& relocation) {
  const auto type = ELF64_R_TYPE(relocation.r_info);
#if defined(__x86_64__)
  return type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT;
#else
  return type == R_AARCH64_JUMP_SLOT || type == R_AARCH64_GLOB_DAT;
#endif
}

class LoadedObject {
 public:
  explicit LoadedObject(const dl_phdr_info& object) : base_(object.dlpi_addr) {
    for (const Elf64_Phdr& segment : std::span(object.dlpi_phdr, object.dlpi_phnum)) {
      const uintptr_t start = base_ + segment.p_vaddr;
      if (segment.p_type == PT_GNU_RELRO) {
        read_only_start_ = page_of(start);
        read_only_end_ = page_of(start + segment.p_memsz);
      }
      if (segment.p_type != PT_DYNAMIC) continue;
      for (const auto* entry = std::bit_cast<const Elf64_Dyn*>(start); entry->d_tag != DT_NULL;
           ++entry) {
        if (entry->d_tag < DT_NUM) dynamic_[entry->d_tag] = entry->d_un.d_val;
      }
    }
  }

  /// Calls `visit(symbol, name, slot)` for each slot that the loader fills with a symbol's address.
  void for_each_import(auto visit) const {
    for (const auto [table_tag, size_tag] :
         {std::array{DT_RELA, DT_RELASZ}, {DT_JMPREL, DT_PLTRELSZ}}) {
      for (const Elf64_Rela& relocation :
           std::span(table<Elf64_Rela>(table_tag), dynamic_[size_tag] / sizeof(Elf64_Rela))) {
        if (!fills_import_slot(relocation)) continue;
        const Elf64_Sym& symbol = table<Elf64_Sym>(DT_SYMTAB)[ELF64_R_SYM(relocation.r_info)];
        visit(symbol, table<char>(DT_STRTAB) + symbol.st_name, base_ + relocation.r_offset);
      }
    }
  }

  void* address_of(const Elf64_Sym& symbol) const {
    return std::bit_cast<void*>(base_ + symbol.st_value);
  }

  void store(uintptr_t slot, void* address) const {
    const bool is_read_only = slot >= read_only_start_ && slot < read_only_end_;
    auto* page = std::bit_cast<void*>(page_of(slot));
    if (is_read_only && mprotect(page, getpagesize(), PROT_READ | PROT_WRITE) != 0) return;
    // An optional function that the loader did not find must stay missing.
    if (void*& target = *std::bit_cast<void**>(slot); target != nullptr) target = address;
    if (is_read_only) mprotect(page, getpagesize(), PROT_READ);
  }

 private:
  static uintptr_t page_of(uintptr_t address) { return address - address % getpagesize(); }

  /// The loader makes these addresses absolute only where it can write to them.
  template <class Entry>
  const Entry* table(int tag) const {
    return std::bit_cast<const Entry*>(dynamic_[tag] + (dynamic_[tag] < base_ ? base_ : 0));
  }

  uintptr_t base_;
  uintptr_t read_only_start_ = 0;
  uintptr_t read_only_end_ = 0;
  /// By tag.
  std::array<uintptr_t, DT_NUM> dynamic_{};
};

void for_each_loaded_object(auto visit) {
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t /*size*/, void* data) {
        (*static_cast<decltype(visit)*>(data))(LoadedObject(*info));
        return 0;
      },
      &visit);
}

}  // namespace gpuprof::hooks
