#include "storage/sqlite/page_writer.h"

#include <algorithm>

namespace gpuprof::storage {
namespace {

namespace format = sqlite_format;

constexpr size_t kPagesPerWrite = 64;
constexpr uint32_t kLockPage = format::kLockByteOffset / kPageSize + 1;
constexpr size_t kCellPointerSize = 2;
constexpr size_t kPageNumberSize = 4;
constexpr size_t kFanOut = 256;
static_assert(format::kInteriorHeaderSize +
                  kFanOut * (kCellPointerSize + kPageNumberSize + format::kMaxVarintSize) <=
              kPageSize);

void write_page_header(Page& page, uint8_t type, size_t cell_count, size_t content_start) {
  page[0] = type;
  format::write16(&page[format::kCellCountOffset], cell_count);
  format::write16(&page[format::kContentStartOffset], content_start);
}

}  // namespace

void PageWriter::start(std::string front) {
  front_ = std::move(front);
  page_count_ = front_.size() / kPageSize;
}

uint32_t PageWriter::after(uint32_t number) {
  return number + 1 == kLockPage ? number + 2 : number + 1;
}

uint32_t PageWriter::append(const Page& page) {
  // Writes that are aligned in the file let the kernel use large pages.
  if (page_count_ % kPagesPerWrite == 0) flush();
  if (page_count_ + 1 == kLockPage) buffer_.append(kPageSize, '\0');
  buffer_ += bytes_of(page);
  return page_count_ = after(page_count_);
}

void PageWriter::set_root(uint32_t number, const Page& page) {
  front_.replace((number - 1) * kPageSize, kPageSize, bytes_of(page));
}

void PageWriter::flush() {
  file_.write_at(buffer_, uint64_t{page_count_} * kPageSize - buffer_.size());
  buffer_.clear();
}

void PageWriter::finish() {
  flush();
  format::write32(reinterpret_cast<uint8_t*>(&front_[format::kPageCountOffset]), page_count_);
  file_.write_at(front_, 0);
}

void PageWriter::serialize(Archive& archive) {
  flush();
  archive(page_count_);
  if (!archive.is_reading()) return;
  const uint64_t size = uint64_t{page_count_} * kPageSize;
  if (size > front_.size() && file_.size() < size)
    fail("{} is shorter than was recorded", file_.name());
  file_.truncate(size);
}

void TableAppender::append_row(int64_t row_id, std::span<const StoredValue> values) {
  while (values.size() > 1 && values.back().is_null()) values = values.first(values.size() - 1);
  size_t types_size = 0;
  size_t values_size = 0;
  for (const StoredValue& value : values) {
    types_size += value.type_size();
    values_size += value.size();
  }
  // The header's size counts the bytes that hold it.
  const size_t header_size =
      types_size + format::varint_size(types_size + format::varint_size(types_size));
  const size_t size = header_size + values_size;
  const bool fits = format::local_size(size, kPageSize) == size;
  if (!fits) long_row_.resize(size + StoredValue::kOverrun);
  uint8_t* type = fits ? begin_cell(row_id, size, size) : long_row_.data();
  uint8_t* body = type + header_size;
  type = format::write_varint(type, header_size);
  for (const StoredValue& value : values) value.write(type, body);
  if (!fits) append_long_row(row_id, size);
}

void TableAppender::append_long_row(int64_t row_id, size_t size) {
  const size_t local = format::local_size(size, kPageSize);
  uint8_t* at = begin_cell(row_id, size, local + kPageNumberSize);
  std::memcpy(at, long_row_.data(), local);
  format::write32(at + local, write_overflow(&long_row_[local], size - local));
}

void TableAppender::append_leaf() {
  add_child(0, {last_row_id_, pages_->append(leaf_page())});
  cell_count_ = used_ = 0;
}

uint32_t TableAppender::write_overflow(const uint8_t* data, size_t size) {
  uint32_t first = 0;
  while (size > 0) {
    const size_t part = std::min(size, kPageSize - kPageNumberSize);
    Page page{};
    format::write32(page.data(), part < size ? pages_->second_next_number() : 0);
    std::memcpy(&page[kPageNumberSize], data, part);
    const uint32_t number = pages_->append(page);
    if (first == 0) first = number;
    data += part;
    size -= part;
  }
  return first;
}

Page TableAppender::leaf_page() const {
  Page page{};
  const size_t content_start = kPageSize - used_;
  write_page_header(page, format::kLeafPage, cell_count_, content_start);
  for (size_t i = 0; i < cell_count_; ++i)
    format::write16(&page[format::kLeafHeaderSize + i * kCellPointerSize],
                    content_start + cell_offsets_[i]);
  std::memcpy(page.data() + content_start, cells_.data(), used_);
  return page;
}

void TableAppender::add_child(size_t level, Child child) {
  if (level == levels_.size()) levels_.emplace_back();
  levels_[level].push_back(child);
  // Two stay behind, because an interior page may not have a single child.
  if (levels_[level].size() == kFanOut + 2) promote(level, kFanOut);
}

void TableAppender::promote(size_t level, size_t count) {
  std::vector<Child>& children = levels_[level];
  const Child parent{children[count - 1].last_row_id,
                     pages_->append(interior_page(children.data(), count))};
  children.erase(children.begin(), children.begin() + static_cast<ptrdiff_t>(count));
  add_child(level + 1, parent);
}

Page TableAppender::interior_page(const Child* children, size_t count) {
  Page page{};
  size_t content_start = kPageSize;
  for (size_t i = 0; i + 1 < count; ++i) {
    content_start -= kPageNumberSize + format::varint_size(children[i].last_row_id);
    format::write16(&page[format::kInteriorHeaderSize + i * kCellPointerSize], content_start);
    format::write32(&page[content_start], children[i].page);
    format::write_varint(&page[content_start + kPageNumberSize], children[i].last_row_id);
  }
  write_page_header(page, format::kInteriorPage, count - 1, content_start);
  format::write32(&page[format::kRightChildOffset], children[count - 1].page);
  return page;
}

void TableAppender::finish() {
  if (levels_.empty()) return pages_->set_root(root_, leaf_page());
  append_leaf();
  for (size_t level = 0; level + 1 < levels_.size(); ++level) promote(level, levels_[level].size());
  pages_->set_root(root_, interior_page(levels_.back().data(), levels_.back().size()));
}

void TableAppender::serialize(Archive& archive) {
  archive(cell_count_);
  if (cell_count_ != 0) archive(cells_, cell_offsets_, used_, last_row_id_, levels_);
}

}  // namespace gpuprof::storage
