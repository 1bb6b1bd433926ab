#include "record/sampling/module.h"

#include <fmt/format.h>

#include "model/call_stacks.h"
#include "model/names.h"

namespace gpuprof::record::sampling {

Module::Module(std::string path, std::unique_ptr<ElfFile> file,
               const std::vector<std::string>& debug_folders)
    : path_(std::move(path)),
      file_(std::move(file)),
      debug_file_(file_ ? file_->find_debug_file(path_, debug_folders) : nullptr) {}

const UnwindRule* Module::rule_at(uint64_t address) {
  if (!unwind_table_) unwind_table_.emplace(file_.get(), debug_file_.get());
  return unwind_table_->rule_at(address);
}

SeenFrame Module::describe(uint64_t address) {
  const std::string_view name = symbols_.name_at(address);
  if (!name.empty()) return {demangle(name), path_, address};
  // Its start stands for a stripped function, so that its samples still add up.
  const uint64_t start =
      file_ && rule_at(address) != nullptr ? file_->function_start(address) : address;
  return unresolved_frame(path_, start, address);
}

SeenFrame unresolved_frame(std::string module, uint64_t function, uint64_t address) {
  return {fmt::format("{:#x}", function), std::move(module), address, kUnresolved};
}

}  // namespace gpuprof::record::sampling
