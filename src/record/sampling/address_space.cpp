#include "record/sampling/address_space.h"

#include <fmt/format.h>

#include <cinttypes>

#include "base/text/text.h"
#include "inject/spool/clock.h"
#include "model/call_stacks.h"
#include "model/names/names.h"

namespace gpuprof::record::sampling {

MappedFile::MappedFile(std::string path, uint64_t inode, int64_t mapped_at)
    : path_(std::move(path)),
      inode_(inode),
      mapped_at_(mapped_at + spool::read_clock(CLOCK_REALTIME) - spool::read_clock()) {}

Module& MappedFile::module(int32_t pid, const std::vector<std::string>& debug_folders) {
  return module_ ? *module_ : module_.emplace(path_, open(pid), debug_folders);
}

std::unique_ptr<ElfFile> MappedFile::open(int32_t pid) const {
  if (path_ == "[vdso]") return ElfFile::own_vdso();
  for (const std::string& path : {fmt::format("/proc/{}/root{}", pid, path_), path_}) {
    std::unique_ptr<ElfFile> file = ElfFile::open(path);
    if (!file) continue;
    // Some file systems show another inode than the mapping has, so an old enough file passes too.
    const timespec& written = file->status().st_mtim;
    if (file->status().st_ino == inode_ ||
        std::pair(written.tv_sec, written.tv_nsec) <
            std::pair(mapped_at_ / spool::kSecond, mapped_at_ % spool::kSecond))
      return file;
  }
  // A program that has been deleted or replaced can still be read while it runs.
  std::unique_ptr<ElfFile> program = ElfFile::open(fmt::format("/proc/{}/exe", pid));
  return program && program->status().st_ino == inode_ ? std::move(program) : nullptr;
}

MappedFile* MappedFiles::find(const std::string& path, uint64_t inode, uint64_t generation,
                              int64_t time) {
  const bool is_generated = !path.starts_with('/') || path.starts_with("//") ||
                            path.starts_with("/memfd:") || path.starts_with("/dev/zero") ||
                            path.starts_with("/anon_hugepage");
  if (is_generated && path != "[vdso]") return nullptr;
  return &files_.try_emplace({path, inode, generation}, path, inode, time).first->second;
}

std::vector<Mapping> MappedFiles::parse_maps(std::string_view text, int64_t time) {
  std::vector<Mapping> mappings;
  for (const std::string& line : split(text, '\n')) {
    Mapping mapping;
    char executable = 0;
    uint64_t inode = 0;
    int path_at = 0;
    if (std::sscanf(
            line.c_str(), "%" SCNx64 "-%" SCNx64 " %*2c%c%*c %" SCNx64 " %*s %" SCNu64 " %n",
            &mapping.start, &mapping.end, &executable, &mapping.offset, &inode, &path_at) != 5 ||
        executable != 'x')
      continue;
    mapping.file = find(line.substr(path_at), inode, 0, time);
    mappings.push_back(mapping);
  }
  return mappings;
}

void AddressSpace::add(const Mapping& mapping) {
  if (mapping.end <= mapping.start) return;
  for (auto next = mappings_.upper_bound(mapping.start);
       next != mappings_.end() && next->second.start < mapping.end;) {
    const Mapping old = next->second;
    next = mappings_.erase(next);
    if (old.start < mapping.start)
      mappings_[mapping.start] = {old.start, mapping.start, old.offset, old.file};
    if (old.end > mapping.end)
      mappings_[old.end] = {mapping.end, old.end, old.offset + mapping.end - old.start, old.file};
  }
  mappings_[mapping.end] = mapping;
}

const Mapping* AddressSpace::find(uint64_t address) const {
  const auto found = mappings_.upper_bound(address);
  return found != mappings_.end() && found->second.start <= address ? &found->second : nullptr;
}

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
