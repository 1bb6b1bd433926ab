#pragma once

#include <string_view>
#include <vector>

#include "record/sampling/elf_file.h"

namespace gpuprof::record::sampling {

/// The functions of a file, by address.
class SymbolTable {
 public:
  /// The files must outlive it. Either may be null.
  SymbolTable(const ElfFile* file, const ElfFile* debug_file);

  /// As the linker spells it. Empty for code that no symbol covers, and never a neighbour's name.
  std::string_view name_at(uint64_t address) const;

 private:
  struct Symbol {
    uint64_t start;
    uint64_t end;
    const char* name;
  };

  void read(Elf* elf, Elf_Scn* section, const GElf_Shdr& header);

  std::vector<Symbol> symbols_;
};

}  // namespace gpuprof::record::sampling
