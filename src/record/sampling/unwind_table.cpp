#include "record/sampling/unwind_table.h"

#include <dwarf.h>

#include <cstring>
#include <span>

namespace gpuprof::record::sampling {
namespace {

std::optional<uint64_t> combine(uint8_t operation, uint64_t left, uint64_t right) {
  const auto is_less = static_cast<int64_t>(left) < static_cast<int64_t>(right);
  switch (operation) {
    case DW_OP_plus: return left + right;
    case DW_OP_minus: return left - right;
    case DW_OP_mul: return left * right;
    case DW_OP_and: return left & right;
    case DW_OP_or: return left | right;
    case DW_OP_shl: return right < 64 ? left << right : 0;
    case DW_OP_shr: return right < 64 ? left >> right : 0;
    case DW_OP_lt: return is_less ? 1 : 0;
    case DW_OP_ge: return is_less ? 0 : 1;
    default: return std::nullopt;
  }
}

/// Runs the part of DWARF's stack machine that compilers, linkers and libc use in frame rules.
std::optional<uint64_t> evaluate(std::span<const Dwarf_Op> expression, const ThreadImage& image,
                                 uint64_t cfa) {
  std::array<uint64_t, 16> stack;
  size_t depth = 0;
  const auto offset_from = [&image](uint64_t number, uint64_t offset) {
    return number < image.registers.size() ? std::optional(image.registers[number] + offset)
                                           : std::nullopt;
  };
  for (const Dwarf_Op& op : expression) {
    std::optional<uint64_t> value;
    if (op.atom == DW_OP_call_frame_cfa) {
      value = cfa;
    } else if (op.atom == DW_OP_bregx) {
      value = offset_from(op.number, op.number2);
    } else if (op.atom == DW_OP_regx) {
      value = offset_from(op.number, 0);
    } else if (op.atom >= DW_OP_breg0 && op.atom <= DW_OP_breg31) {
      value = offset_from(op.atom - DW_OP_breg0, op.number);
    } else if (op.atom >= DW_OP_lit0 && op.atom <= DW_OP_lit31) {
      value = op.atom - DW_OP_lit0;
    } else if (op.atom >= DW_OP_const1u && op.atom <= DW_OP_consts) {
      value = op.number;
    } else if (depth == 0) {
      return std::nullopt;
    } else if (const uint64_t top = stack[--depth]; op.atom == DW_OP_plus_uconst) {
      value = top + op.number;
    } else if (op.atom == DW_OP_deref) {
      value = image.read(top);
    } else if (op.atom == DW_OP_stack_value) {
      value = top;
    } else if (op.atom == DW_OP_drop) {
      continue;
    } else if (depth > 0) {
      value = combine(op.atom, stack[--depth], top);
    }
    if (!value || depth == stack.size()) return std::nullopt;
    stack[depth++] = *value;
  }
  return depth > 0 ? std::optional(stack[depth - 1]) : std::nullopt;
}

}  // namespace

std::optional<uint64_t> ThreadImage::read(uint64_t address) const {
  uint64_t value = 0;
  const uint64_t offset = address - stack_address;
  if (offset >= stack.size() || stack.size() - offset < sizeof value) return std::nullopt;
  std::memcpy(&value, stack.data() + offset, sizeof value);
  return value;
}

UnwindRule::UnwindRule(Dwarf_Frame* frame) {
  const int return_register = dwarf_frame_info(frame, nullptr, nullptr, &is_signal_frame_);
  Dwarf_Op* ops = nullptr;
  size_t count = 0;
  if (return_register < 0 || std::cmp_greater_equal(return_register, kSampledRegisters.size()) ||
      dwarf_frame_cfa(frame, &ops, &count) != 0)
    return;
  return_register_ = return_register;
  cfa_.assign(ops, ops + count);
  for (unsigned number = 0; number < kSampledRegisters.size(); ++number) {
    std::array<Dwarf_Op, 3> room{};
    if (dwarf_frame_register(frame, static_cast<int>(number), room.data(), &ops, &count) != 0)
      continue;
    // Any other register that is "undefined" keeps its value, since some versions of libdw say that
    // of rbx in every function that leaves it alone.
    is_outermost_ |= number == return_register_ && count == 0 && ops != nullptr;
    if (count == 0) continue;
    Expression& expression = saved_.emplace_back(number, Expression(ops, ops + count)).second;
    const uint8_t last = expression.back().atom;
    if (last != DW_OP_stack_value && last != DW_OP_regx)
      expression.push_back({DW_OP_deref, 0, 0, 0});
  }
}

UnwindRule::Result UnwindRule::step(ThreadImage& image) const {
  if (is_outermost_) return Result::kOutermost;
  const std::optional<uint64_t> cfa = evaluate(cfa_, image, 0);
  if (!cfa) return Result::kFailed;
  Registers caller = image.registers;
  caller[kStackPointer] = *cfa;
  for (const auto& [number, expression] : saved_) {
    // In an epilogue, a register that has been popped still has its rule, now below the stack.
    if (const auto value = evaluate(expression, image, *cfa)) {
      caller[number] = *value;
    } else if (number == return_register_) {
      return Result::kFailed;
    }
  }
  caller[kProgramCounter] = strip_pac(caller[return_register_]);
  image.registers = caller;
  return Result::kStepped;
}

UnwindTable::UnwindTable(const ElfFile* file, const ElfFile* debug_file) {
  if (file != nullptr) eh_frames_.reset(dwarf_getcfi_elf(file->get()));
  for (const ElfFile* source : {debug_file, file}) {
    if (source != nullptr && source->has_section(".debug_frame")) unread_ = source;
  }
}

Dwarf_CFI* UnwindTable::debug_frames() {
  if (const ElfFile* source = std::exchange(unread_, nullptr))
    dwarf_.reset(dwarf_begin_elf(source->get(), DWARF_C_READ, nullptr));
  return dwarf_getcfi(dwarf_.get());
}

const UnwindRule* UnwindTable::rule_at(uint64_t address) {
  const auto [entry, is_new] = rules_.try_emplace(address);
  std::optional<UnwindRule>& rule = entry->second;
  Dwarf_Frame* frame = nullptr;
  if (is_new && (dwarf_cfi_addrframe(eh_frames_.get(), address, &frame) == 0 ||
                 dwarf_cfi_addrframe(debug_frames(), address, &frame) == 0)) {
    const std::unique_ptr<Dwarf_Frame, void (*)(void*)> owner(frame, std::free);
    rule.emplace(frame);
  }
  return rule ? &*rule : nullptr;
}

}  // namespace gpuprof::record::sampling
