#pragma once

#include "record/sampling/elf_file.h"
#include "record/sampling/observations.h"
#include "record/sampling/unwind_table.h"

namespace gpuprof::record::sampling {

/// A program or library. Its addresses are the file's own, as addr2line takes them.
class Module {
 public:
  /// `file` is null if it could not be read, or has changed since it was loaded.
  Module(std::string path, std::unique_ptr<ElfFile> file,
         const std::vector<std::string>& debug_folders);

  uint64_t address_at(uint64_t offset) const { return file_ ? file_->address_at(offset) : offset; }
  const UnwindRule* rule_at(uint64_t address);

  SeenFrame describe(uint64_t address);

 private:
  std::string path_;
  std::unique_ptr<ElfFile> file_;
  std::unique_ptr<ElfFile> debug_file_;
  SymbolTable symbols_{file_.get(), debug_file_.get()};
  std::optional<UnwindTable> unwind_table_;
};

/// Code that has no name.
SeenFrame unresolved_frame(std::string module, uint64_t function, uint64_t address);

}  // namespace gpuprof::record::sampling
