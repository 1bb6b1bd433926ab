#pragma once

#include <gelf.h>
#include <sys/stat.h>

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/system/file.h"

namespace gpuprof::record::sampling {

/// A program, library or debug file. It is read and not mapped, since it may be rewritten under us.
class ElfFile {
 public:
  /// Null unless it is a regular ELF file that can be read.
  static std::unique_ptr<ElfFile> open(const std::string& path);
  /// The kernel's library, which is the same in every 64-bit process.
  static std::unique_ptr<ElfFile> own_vdso();

  Elf* get() const { return elf_.get(); }
  const struct stat& status() const { return status_; }
  bool has_section(std::string_view name) const;

  /// The address that the file's own tables give to the code at an offset, or else the offset.
  uint64_t address_at(uint64_t offset) const;

  /// The last start of a function at or before `address`, by the index of the unwind table.
  /// `address` itself if there is none.
  uint64_t function_start(uint64_t address);

  /// By build id, and then by debug link. Only on this machine's disks: libdwfl, which would ask
  /// the servers in DEBUGINFOD_URLS, is not used.
  std::unique_ptr<ElfFile> find_debug_file(const std::string& own_path,
                                           std::vector<std::string> folders) const;

 private:
  bool adopt(Elf* elf);
  /// In hexadecimal, or empty.
  std::string build_id() const;
  uint32_t checksum() const;

  File file_;
  std::string memory_;
  struct stat status_ {};
  std::unique_ptr<Elf, int (*)(Elf*)> elf_{nullptr, elf_end};
  std::vector<GElf_Phdr> code_segments_;
  std::optional<GElf_Phdr> unwind_index_segment_;
  Elf_Data* unwind_index_ = nullptr;
};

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
