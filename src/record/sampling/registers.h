#pragma once

// All that differs between processors. Registers go by their DWARF numbers.

#include <array>
#include <cstdint>

namespace gpuprof::record::sampling {

/// A register's bit in perf's mask, and its DWARF number.
struct SampledRegister {
  unsigned perf_bit;
  unsigned number;
};

#if defined(__x86_64__)

inline constexpr unsigned kFramePointer = 6;
inline constexpr unsigned kStackPointer = 7;
inline constexpr unsigned kProgramCounter = 16;
inline constexpr unsigned kReturnAddress = 16;

/// In perf's order: ax bx cx dx si di bp sp ip, and r8 to r15.
inline constexpr auto kSampledRegisters = [] {
  constexpr std::array<unsigned, 9> kFirst = {0, 3, 2, 1, 4, 5, 6, 7, 16};
  std::array<SampledRegister, 17> all{};
  for (unsigned i = 0; i < kFirst.size(); ++i) all[i] = {i, kFirst[i]};
  for (unsigned r = 8; r < 16; ++r) all[r + 1] = {r + 8, r};
  return all;
}();

constexpr uint64_t strip_pac(uint64_t address) { return address; }

#elif defined(__aarch64__)

inline constexpr unsigned kFramePointer = 29;
inline constexpr unsigned kReturnAddress = 30;
inline constexpr unsigned kStackPointer = 31;
inline constexpr unsigned kProgramCounter = 32;

/// x0 to x30, sp and pc, which perf and DWARF number alike.
inline constexpr auto kSampledRegisters = [] {
  std::array<SampledRegister, 33> all{};
  for (unsigned r = 0; r < all.size(); ++r) all[r] = {r, r};
  return all;
}();

/// Pointer authentication signs a saved return address in its upper bits.
constexpr uint64_t strip_pac(uint64_t address) { return address & ((uint64_t{1} << 48) - 1); }

#else
#error "Describe this processor's registers here"
#endif

using Registers = std::array<uint64_t, kSampledRegisters.size()>;

}  // namespace gpuprof::record::sampling
