#include "record/sampling/elf_file.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/auxv.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <span>

namespace gpuprof::record::sampling {
namespace {

const bool kHasLibelf = elf_version(EV_CURRENT) != EV_NONE;

}  // namespace

std::unique_ptr<ElfFile> ElfFile::open(const std::string& path) {
  auto made = std::make_unique<ElfFile>();
  // Opening a device or a pipe could block, or change it.
  if (stat(path.c_str(), &made->status_) != 0 || !S_ISREG(made->status_.st_mode)) return nullptr;
  made->file_ = File(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK), path);
  if (!made->file_.is_open() || !kHasLibelf ||
      !made->adopt(elf_begin(made->file_.descriptor(), ELF_C_READ, nullptr)))
    return nullptr;
  // Files are kept for the whole run, and must leave descriptors for the trace.
  if (made->file_.descriptor() > sysconf(_SC_OPEN_MAX) / 2) {
    if (elf_cntl(made->get(), ELF_C_FDREAD) != 0) return nullptr;
    made->file_ = File();
  }
  return made;
}

std::unique_ptr<ElfFile> ElfFile::own_vdso() {
  const auto* header = std::bit_cast<const Elf64_Ehdr*>(getauxval(AT_SYSINFO_EHDR));
  if (header == nullptr || !kHasLibelf) return nullptr;
  auto made = std::make_unique<ElfFile>();
  // Its section headers come last.
  made->memory_.assign(reinterpret_cast<const char*>(header),
                       header->e_shoff + header->e_shnum * header->e_shentsize);
  return made->adopt(elf_memory(made->memory_.data(), made->memory_.size())) ? std::move(made)
                                                                             : nullptr;
}

bool ElfFile::adopt(Elf* elf) {
  elf_.reset(elf);
  size_t count = 0;
  if (elf_kind(elf) != ELF_K_ELF || elf_getphdrnum(elf, &count) != 0) return false;
  GElf_Phdr segment;
  for (size_t i = 0; i < count && gelf_getphdr(elf, static_cast<int>(i), &segment) != nullptr;
       ++i) {
    if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0)
      code_segments_.push_back(segment);
    if (segment.p_type == PT_GNU_EH_FRAME) unwind_index_segment_ = segment;
  }
  return true;
}

bool ElfFile::has_section(std::string_view name) const {
  size_t names = 0;
  if (elf_getshdrstrndx(get(), &names) != 0) return false;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(get(), section)) != nullptr;) {
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) == nullptr || header.sh_type == SHT_NOBITS) continue;
    const char* found = elf_strptr(get(), names, header.sh_name);
    if (found != nullptr && found == name) return true;
  }
  return false;
}

uint64_t ElfFile::address_at(uint64_t offset) const {
  for (const GElf_Phdr& segment : code_segments_) {
    if (offset - segment.p_offset < segment.p_filesz)
      return offset - segment.p_offset + segment.p_vaddr;
  }
  return offset;
}

uint64_t ElfFile::function_start(uint64_t address) {
  // The one encoding that linkers write: a header, and sorted pairs of offsets from that header.
  constexpr std::array<uint8_t, 4> kEncoding = {
      1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4, DW_EH_PE_datarel | DW_EH_PE_sdata4};
  constexpr size_t kHeaderSize = 12;
  struct Entry {
    int32_t function;
    int32_t description;
  };
  if (!unwind_index_segment_) return address;
  const GElf_Phdr& segment = *unwind_index_segment_;
  if (unwind_index_ == nullptr)
    unwind_index_ = elf_getdata_rawchunk(get(), static_cast<int64_t>(segment.p_offset),
                                         segment.p_filesz, ELF_T_WORD);
  if (unwind_index_ == nullptr || unwind_index_->d_size < kHeaderSize ||
      std::memcmp(unwind_index_->d_buf, kEncoding.data(), kEncoding.size()) != 0)
    return address;
  const std::span entries(
      reinterpret_cast<const Entry*>(static_cast<const char*>(unwind_index_->d_buf) + kHeaderSize),
      (unwind_index_->d_size - kHeaderSize) / sizeof(Entry));
  const auto start_of = [&segment](const Entry& entry) { return segment.p_vaddr + entry.function; };
  const auto after = std::ranges::upper_bound(entries, address, {}, start_of);
  return after != entries.begin() ? start_of(*std::prev(after)) : address;
}

std::string ElfFile::build_id() const {
  const void* bytes = nullptr;
  const ssize_t size = std::max<ssize_t>(dwelf_elf_gnu_build_id(get(), &bytes), 0);
  return fmt::format("{:02x}", fmt::join(std::span(static_cast<const uint8_t*>(bytes), size), ""));
}

uint32_t ElfFile::checksum() const {
  if (!file_.is_open()) {
    size_t size = 0;
    const char* bytes = elf_rawfile(get(), &size);
    return crc32_z(0, reinterpret_cast<const Bytef*>(bytes), size);
  }
  std::vector<Bytef> block(1 << 20);
  uLong sum = 0;
  off_t at = 0;
  for (ssize_t size = 0; (size = pread(file_.descriptor(), block.data(), block.size(), at)) > 0;
       at += size)
    sum = crc32(sum, block.data(), size);
  return sum;
}

std::unique_ptr<ElfFile> ElfFile::find_debug_file(const std::string& own_path,
                                                  std::vector<std::string> folders) const {
  folders.emplace_back("/usr/lib/debug");
  const std::string id = build_id();
  std::vector<std::string> candidates;
  for (const std::string& folder : folders) {
    if (id.empty()) break;
    candidates.push_back(
        fmt::format("{}/.build-id/{}/{}.debug", folder, id.substr(0, 2), id.substr(2)));
  }
  GElf_Word linked_checksum = 0;
  if (const char* link = dwelf_elf_gnu_debuglink(get(), &linked_checksum)) {
    const std::string own_folder = parent_folder(own_path);
    candidates.push_back(fmt::format("{}/{}", own_folder, link));
    candidates.push_back(fmt::format("{}/.debug/{}", own_folder, link));
    for (const std::string& folder : folders) {
      candidates.push_back(fmt::format("{}/{}", folder, link));
      candidates.push_back(fmt::format("{}{}/{}", folder, own_folder, link));
    }
  }
  for (const std::string& path : candidates) {
    std::unique_ptr<ElfFile> found = path != own_path ? open(path) : nullptr;
    // The names of another build would be plausible and wrong.
    if (found && (id.empty() ? found->checksum() == linked_checksum : found->build_id() == id))
      return found;
  }
  return nullptr;
}

}  // namespace gpuprof::record::sampling
