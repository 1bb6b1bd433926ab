#include "storage/sqlite/page_reader.h"

#include <algorithm>

#include "base/error.h"
#include "storage/sqlite/file_format.h"

namespace gpuprof::storage {

namespace format = sqlite_format;

namespace {

constexpr std::string_view kOutOfOrder = "rows are out of order or repeated";
constexpr std::string_view kWrongCount = "a page does not hold what its header says";

}  // namespace

PageReader::PageReader(const SqliteFile& file, const TableLayout& table)
    : file_(file),
      table_name_(table.name),
      usable_size_(file.usable_page_size()),
      pending_{{table.root_page}},
      visits_left_(file.page_count()) {}

void PageReader::fail_damaged(std::string_view fault) const {
  fail("{} is damaged in table {}: {}; copy or record it again", file_.path(), table_name_, fault);
}

bool PageReader::next() {
  while (cell_ == cell_count_) {
    if (!next_leaf()) return false;
  }
  const size_t offset = format::read16(leaf_ + format::kLeafHeaderSize + 2 * cell_++);
  if (offset >= usable_size_) fail_damaged();
  const uint8_t* at = leaf_ + offset;
  const uint64_t size = format::read_varint(at);
  const auto id = static_cast<int64_t>(format::read_varint(at));
  if (size == 0) fail_damaged("rows are blanked out");
  if (id <= row_id_ || id > last_id_) fail_damaged(kOutOfOrder);
  row_id_ = id;
  const size_t local = format::local_size(size, usable_size_);
  const size_t end = at - leaf_ + local + (local == size ? 0 : sizeof(uint32_t));
  if (end > usable_size_) fail_damaged();
  bytes_left_ -= std::max(end - offset, format::kSmallestCell);
  if (cell_ == cell_count_ && bytes_left_ != 0) fail_damaged(kWrongCount);
  if (local == size) {
    record_ = {at, size};
  } else {
    gather_overflow(at, local, size);
  }
  return true;
}

// All leaves are equally deep, so only the first need be read.
std::vector<TreePage> PageReader::find_leaves() {
  for (std::vector<TreePage> level = pending_;;) {
    std::vector<TreePage> children;
    for (const TreePage page : level) {
      pending_ = {page};
      if (visit_next_page()) {
        if (!children.empty()) fail_damaged();
        return level;
      }
      children.insert(children.end(), pending_.rbegin(), pending_.rend());
      if (children.size() > file_.page_count()) fail_damaged();
    }
    level = std::move(children);
  }
}

bool PageReader::next_leaf() {
  while (!pending_.empty()) {
    if (visit_next_page()) return true;
  }
  return false;
}

/// True if it is a leaf. Otherwise its children come next.
bool PageReader::visit_next_page() {
  const TreePage place = pending_.back();
  pending_.pop_back();
  if (visits_left_-- == 0) fail_damaged();
  const uint8_t* page = fetch(place.number);
  const size_t count = format::read16(page + format::kCellCountOffset);
  if (format::kInteriorHeaderSize + 2 * count > usable_size_) fail_damaged(kWrongCount);
  if (page[0] != format::kLeafPage) {
    visit_interior(page, place, count);
    return false;
  }
  leaf_ = page;
  cell_ = 0;
  cell_count_ = count;
  bytes_left_ = bytes_in_cells(page);
  row_id_ = place.after;
  last_id_ = place.last;
  if (count == 0 && bytes_left_ != 0) fail_damaged(kWrongCount);
  return true;
}

void PageReader::visit_interior(const uint8_t* page, TreePage place, size_t count) {
  if (page[0] != format::kInteriorPage || pending_.size() > file_.page_count()) fail_damaged();
  size_t bytes_left = bytes_in_cells(page);
  pending_.push_back({format::read32(page + format::kRightChildOffset), place.after, place.last});
  for (size_t cell = count; cell-- > 0;) {
    const size_t offset = format::read16(page + format::kInteriorHeaderSize + 2 * cell);
    if (offset >= usable_size_) fail_damaged();
    const uint8_t* at = page + offset + sizeof(uint32_t);
    const auto key = static_cast<int64_t>(format::read_varint(at));
    if (key > pending_.back().last || key < place.after) fail_damaged(kOutOfOrder);
    pending_.back().after = key;
    pending_.push_back({format::read32(page + offset), place.after, key});
    bytes_left -= at - (page + offset);
  }
  if (bytes_left != 0) fail_damaged(kWrongCount);
}

/// By the page's header: its content area, less the free blocks and fragments in it.
size_t PageReader::bytes_in_cells(const uint8_t* page) const {
  const size_t start = format::read16(page + format::kContentStartOffset);
  size_t bytes = usable_size_ - (start == 0 ? 65536 : start) - page[format::kFragmentsOffset];
  for (size_t block = format::read16(page + format::kFirstFreeBlockOffset); block != 0;) {
    if (block + format::kSmallestCell > usable_size_) fail_damaged();
    bytes -= format::read16(page + block + 2);
    const size_t next = format::read16(page + block);
    if (next != 0 && next <= block) fail_damaged();
    block = next;
  }
  return bytes;
}

const uint8_t* PageReader::fetch(uint32_t number) {
  constexpr size_t kBatchBytes = size_t{128} << 10;
  const size_t page_size = file_.page_size();
  if (number < batch_first_ || number - batch_first_ >= batch_count_) {
    // Read ahead as far as the coming pages follow one another in the file.
    size_t count = 1;
    while (count * page_size < kBatchBytes && count <= pending_.size() &&
           pending_[pending_.size() - count].number == number + count) {
      ++count;
    }
    batch_.resize(std::max(batch_.size(), count * page_size + kSlack));
    read_pages(number, count, batch_.data());
    batch_first_ = number;
    batch_count_ = count;
  }
  return &batch_[(number - batch_first_) * page_size];
}

void PageReader::read_pages(uint32_t first, size_t count, uint8_t* into) {
  const size_t size = count * file_.page_size();
  // Page 1 holds the schema, and never a table's rows.
  if (first < 2 ||
      file_.file().read_at(into, size, uint64_t{first - 1} * file_.page_size()) != size) {
    fail_damaged();
  }
}

void PageReader::gather_overflow(const uint8_t* local, size_t local_size, uint64_t size) {
  long_record_.assign(local, local + local_size);
  std::vector<uint8_t> page(file_.page_size());
  uint32_t number = format::read32(local + local_size);
  while (long_record_.size() < size) {
    if (visits_left_-- == 0) fail_damaged();
    read_pages(number, 1, page.data());
    number = format::read32(page.data());
    const size_t part = std::min<uint64_t>(size - long_record_.size(), usable_size_ - 4);
    long_record_.insert(long_record_.end(), page.data() + 4, page.data() + 4 + part);
  }
  long_record_.resize(size + kSlack);
  record_ = {long_record_.data(), size};
}

}  // namespace gpuprof::storage
