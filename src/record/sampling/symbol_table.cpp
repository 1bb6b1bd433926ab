#include <algorithm>
#include <span>
#include <tuple>

#include "record/sampling/elf_file.h"

namespace gpuprof::record::sampling {

SymbolTable::SymbolTable(const ElfFile* file, const ElfFile* debug_file) {
  for (const ElfFile* source : {file, debug_file}) {
    if (source == nullptr) continue;
    for (Elf_Scn* section = nullptr; (section = elf_nextscn(source->get(), section)) != nullptr;) {
      GElf_Shdr header;
      if (gelf_getshdr(section, &header) != nullptr &&
          (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM))
        read(source->get(), section, header);
    }
  }
  std::ranges::sort(symbols_, {}, &Symbol::start);
}

void SymbolTable::read(Elf* elf, Elf_Scn* section, const GElf_Shdr& header) {
  Elf_Data* data = elf_getdata(section, nullptr);
  GElf_Sym symbol;
  for (int i = 0; gelf_getsym(data, i, &symbol) != nullptr; ++i) {
    const unsigned type = GELF_ST_TYPE(symbol.st_info);
    if ((type != STT_FUNC && type != STT_GNU_IFUNC) || symbol.st_shndx == SHN_UNDEF) continue;
    uint64_t end = symbol.st_value + symbol.st_size;
    // Assembly often gives no size. It then runs to the next symbol, but not out of its section.
    if (GElf_Shdr text;
        symbol.st_size == 0 && gelf_getshdr(elf_getscn(elf, symbol.st_shndx), &text) != nullptr)
      end = text.sh_addr + text.sh_size;
    if (const char* name = elf_strptr(elf, header.sh_link, symbol.st_name))
      symbols_.push_back({symbol.st_value, end, name});
  }
}

std::string_view SymbolTable::name_at(uint64_t address) const {
  const auto after = std::ranges::upper_bound(symbols_, address, {}, &Symbol::start);
  if (after == symbols_.begin()) return {};
  // Of the aliases, the one that a programmer would write: read, and not __GI___libc_read.
  const auto rank = [](std::string_view name) {
    return std::tuple(name.find_first_not_of('_'), name.size(), name);
  };
  std::string_view best;
  const auto first =
      std::ranges::lower_bound(symbols_, std::prev(after)->start, {}, &Symbol::start);
  for (const Symbol& alias : std::span(first, after)) {
    std::string_view name = alias.name;
    name = name.substr(0, name.find('@'));
    if (address < alias.end && rank(name) < rank(best)) best = name;
  }
  return best;
}

}  // namespace gpuprof::record::sampling
