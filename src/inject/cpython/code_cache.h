#pragma once

#include "inject/cpython/memory.h"
#include "inject/cpython/shared_state.h"

namespace gpuprof::cpython {

/// What a frame needs of a code object.
struct Code {
  Address address;
  std::string_view function;
  std::string_view file;
  std::string_view line_table;
  int32_t first_line;
  // In bytes of instructions, from 3.11 on. A frame is still being set up before `first_traceable`.
  int64_t size;
  int64_t first_traceable;
  /// The last answer of line_at(), since most frames stay in one call for long.
  int64_t known_offset;
  uint32_t known_line;
};

/// The code objects of one process, by address. All zeros is an empty one.
class CodeCache {
 public:
  /// Longer names are cut.
  static constexpr size_t kLongestName = 1024;

  /// Forgets those that the process has freed, up to the `count` of its FreedCode.
  void forget_freed(Memory& memory, Address freed, uint64_t count);

  /// Null if there is no code object. It is valid until the next call.
  Code* find(Memory& memory, const InterpreterRecord& interpreter, Address address);

  /// Rises whenever find() has to read the process.
  uint64_t loads() const { return loads_; }

 private:
  static constexpr size_t kSets = 2048;
  static constexpr size_t kLongestLineTable = size_t{256} << 10;
  using Set = std::array<Code, 4>;

  Set& set_of(Address address);
  void clear();
  std::optional<Code> load(Memory& memory, const InterpreterRecord& interpreter, Address address);
  std::optional<std::string_view> load_string(Memory& memory, const Layout& layout, Address string);
  std::optional<std::string_view> load_bytes(Memory& memory, Address bytes);

  uint64_t loads_;
  uint64_t freed_seen_;
  size_t texts_size_;
  FreedCode freed_;
  std::array<char, kLongestName * sizeof(char32_t)> characters_;
  std::array<Set, kSets> sets_;
  std::array<char, size_t{4} << 20> texts_;
};

}  // namespace gpuprof::cpython
