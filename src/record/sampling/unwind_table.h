#pragma once

#include <elfutils/libdw.h>

#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "record/sampling/elf_file.h"
#include "record/sampling/registers.h"

namespace gpuprof::record::sampling {

/// A thread's registers, and a copy of the top of its stack.
struct ThreadImage {
  std::optional<uint64_t> read(uint64_t address) const;

  Registers registers{};
  uint64_t stack_address = 0;
  std::string_view stack;
  /// The stack went on beyond the copy.
  bool is_stack_cut = false;
};

/// How to get from one instruction of a function to the state of its caller.
class UnwindRule {
 public:
  enum class Result : uint8_t { kStepped, kOutermost, kFailed };

  explicit UnwindRule(Dwarf_Frame* frame);

  Result step(ThreadImage& image) const;

  /// The caller was interrupted, so its address is not that of the instruction after a call.
  bool is_signal_frame() const { return is_signal_frame_; }

 private:
  using Expression = std::vector<Dwarf_Op>;

  Expression cfa_;
  /// Where the caller's registers are, for those that have changed.
  std::vector<std::pair<unsigned, Expression>> saved_;
  unsigned return_register_ = kReturnAddress;
  bool is_outermost_ = false;
  bool is_signal_frame_ = false;
};

/// A file's call frame information. libdw runs a function's whole program for each look-up, so
/// every rule is kept.
class UnwindTable {
 public:
  /// The files must outlive it. Either may be null.
  UnwindTable(const ElfFile* file, const ElfFile* debug_file);

  /// Null if the file has none for the address.
  const UnwindRule* rule_at(uint64_t address);

 private:
  Dwarf_CFI* debug_frames();

  std::unique_ptr<Dwarf_CFI, int (*)(Dwarf_CFI*)> eh_frames_{nullptr, dwarf_cfi_end};
  /// The file that has a .debug_frame, until it is needed: opening it reads all its DWARF.
  const ElfFile* unread_ = nullptr;
  std::unique_ptr<Dwarf, int (*)(Dwarf*)> dwarf_{nullptr, dwarf_end};
  std::unordered_map<uint64_t, std::optional<UnwindRule>> rules_;
};

}  // namespace gpuprof::record::sampling
