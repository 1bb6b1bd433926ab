#pragma once

#include <map>
#include <memory>
#include <string>
#include <tuple>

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

/// A file that some process has mapped. It is read only if a sample falls in it.
class MappedFile {
 public:
  MappedFile(std::string path, uint64_t inode, int64_t mapped_at);

  /// `pid` has it mapped, perhaps under another root.
  Module& module(int32_t pid, const std::vector<std::string>& debug_folders);

 private:
  std::unique_ptr<ElfFile> open(int32_t pid) const;

  std::string path_;
  uint64_t inode_;
  /// On the wall clock.
  int64_t mapped_at_;
  std::optional<Module> module_;
};

struct Mapping {
  uint64_t start = 0;
  uint64_t end = 0;
  uint64_t offset = 0;
  /// Null for generated code.
  MappedFile* file = nullptr;
};

/// Shares each file among the processes that map it.
class MappedFiles {
 public:
  /// Null for generated code. `generation` tells apart the files that have had the same inode.
  MappedFile* find(const std::string& path, uint64_t inode, uint64_t generation, int64_t time);

  /// The code among the lines of a /proc/PID/maps.
  std::vector<Mapping> parse_maps(std::string_view text, int64_t time);

 private:
  std::map<std::tuple<std::string, uint64_t, uint64_t>, MappedFile> files_;
};

/// Where a process has code.
class AddressSpace {
 public:
  /// The kernel does not tell of unmapping, so a mapping lasts until another takes its place.
  void add(const Mapping& mapping);
  const Mapping* find(uint64_t address) const;

 private:
  /// By their ends.
  std::map<uint64_t, Mapping> mappings_;
};

}  // namespace gpuprof::record::sampling
