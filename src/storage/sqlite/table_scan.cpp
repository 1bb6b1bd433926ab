#include "storage/sqlite/table_scan.h"

#include <sqlite3.h>

#include <algorithm>
#include <charconv>

#include "base/error.h"
#include "base/text/text.h"

namespace gpuprof::storage {

double ColumnCursor::real() const {
  if (slot_->type < kForms.size())
    return slot_->type == sqlite_format::kReal
               ? std::bit_cast<double>(sqlite_format::read64(slot_->data))
               : static_cast<double>(integer());
  const std::string_view digits = trim(text());
  double value = NAN;
  const char* end = digits.data() + digits.size();
  return std::from_chars(digits.data(), end, value).ptr == end ? value : NAN;
}

std::optional<int64_t> ColumnCursor::converted() const {
  if (const std::optional<int64_t> exact = parse_integer(trim(text()))) return exact;
  return std::abs(real()) < 9e18 ? std::optional(static_cast<int64_t>(real())) : std::nullopt;
}

std::string ColumnCursor::string() const {
  if (is_text() || is_null()) return std::string(text());
  return real() == std::trunc(real()) ? std::to_string(integer()) : fmt::format("{}", real());
}

TableScan::TableScan(const SqliteFile& file, std::optional<TableLayout> layout)
    : file_(file), layout_(std::move(layout)) {
  if (!layout_) return;
  slots_.resize(layout_->columns.size());
  if (layout_->root_page != 0) pages_.emplace(file, *layout_);
}

std::optional<size_t> TableScan::position_of(std::string_view column) const {
  if (!layout_) return std::nullopt;
  const size_t found = position_in(layout_->columns, to_lower(column));
  return found < layout_->columns.size() ? std::optional(found) : std::nullopt;
}

ColumnCursor TableScan::operator[](std::string_view column) {
  std::optional<size_t> position = position_of(column);
  if (!position) return ColumnCursor(missing_);
  if (pages_ && position == layout_->id_column) return ColumnCursor(row_id_slot_);
  if (!pages_ && !holds(selected_, *position)) selected_.push_back(*position);
  if (!pages_) position = position_in(selected_, *position);
  slots_in_use_ = std::max(slots_in_use_, *position + 1);
  return ColumnCursor(slots_[*position]);
}

ColumnCursor TableScan::required(std::string_view column) {
  if (layout_ && !position_of(column)) {
    fail("{} is not a trace that gpuprof can read: table {} lacks column {}", file_.path(),
         layout_->name, column);
  }
  return (*this)[column];
}

bool TableScan::next() {
  if (!pages_) return layout_ && next_through_sql();
  if (!pages_->next()) return false;
  row_id_ = pages_->row_id();
  sqlite_format::write64(row_id_bytes_.data(), row_id_);
  if (!split(pages_->record())) pages_->fail_damaged();
  return true;
}

bool TableScan::split(std::span<const uint8_t> record) {
  const uint8_t* type_at = record.data();
  uint64_t offset = sqlite_format::read_varint(type_at);
  if (offset > record.size()) return false;
  const uint8_t* types_end = record.data() + offset;
  ColumnCursor::Slot* slot = slots_.data();
  ColumnCursor::Slot* const slots_end = slot + slots_in_use_;
  static constexpr auto kSizes = [] {
    std::array<uint8_t, 0x80> sizes{};
    for (size_t type = 0; type < sizes.size(); ++type)
      sizes.at(type) = sqlite_format::value_size(type);
    return sizes;
  }();
  for (; slot != slots_end && type_at < types_end; ++slot) {
    const bool is_short = *type_at < kSizes.size();
    const uint64_t type = is_short ? *type_at++ : sqlite_format::read_varint(type_at);
    *slot = {type, record.data() + offset};
    offset +=
        is_short ? kSizes[type] : std::min<uint64_t>(sqlite_format::value_size(type), UINT32_MAX);
  }
  if (offset > record.size()) return false;
  for (; slot != slots_end; ++slot) *slot = {};
  return true;
}

// For what the pages alone cannot tell: a pending log, UTF-16, column defaults, a view.
bool TableScan::next_through_sql() {
  if (!statement_) {
    std::string columns;
    for (const size_t position : selected_)
      columns += quote_identifier(layout_->columns[position]) + ", ";
    // Other tables refer to rows by their ids.
    statement_ = file_.database().prepare(fmt::format("SELECT {}{} FROM main.{}", columns,
                                                      layout_->has_row_ids ? "_rowid_" : "NULL",
                                                      quote_identifier(layout_->name)));
    file_.renew_allowance();
  }
  if (!statement_->step()) return false;
  row_id_ =
      layout_->has_row_ids ? statement_->integer(static_cast<int>(selected_.size())) : row_id_ + 1;
  numbers_.resize(selected_.size());
  for (size_t i = 0; i < selected_.size(); ++i) {
    const auto column = static_cast<int>(i);
    const int type = statement_->type(column);
    if (type == SQLITE_NULL) {
      slots_[i] = {};
    } else if (type == SQLITE_INTEGER || type == SQLITE_FLOAT) {
      const bool is_real = type == SQLITE_FLOAT;
      sqlite_format::write64(numbers_[i].data(),
                             is_real ? std::bit_cast<uint64_t>(statement_->real(column))
                                     : statement_->integer(column));
      slots_[i] = {is_real ? sqlite_format::kReal : sqlite_format::kWidestInteger,
                   numbers_[i].data()};
    } else {
      const std::string_view text = statement_->text(column);
      slots_[i] = {sqlite_format::kFirstText + 2 * text.size(),
                   reinterpret_cast<const uint8_t*>(text.data())};
    }
  }
  return true;
}

}  // namespace gpuprof::storage
