#include <algorithm>

#include "base/containers/string_pool.h"
#include "base/text/text.h"
#include "model/names/names.h"
#include "output/tables/format.h"

namespace gpuprof::output {
namespace {

constexpr size_t kRowsOnTerminal = 25;
constexpr size_t kGap = 2;
/// Columns are dropped before a name gets narrower than this.
constexpr size_t kComfortableTextWidth = 36;
constexpr size_t kNarrowestText = 12;
constexpr size_t kSignatureWidthInFiles = 120;

std::string note_text(const Table& table, const FormatOptions& options) {
  return options.terminal_width ? wrap_text(table.note, *options.terminal_width)
                                : printable(table.note) + '\n';
}

class ColumnWriter {
 public:
  ColumnWriter(const Table& table, const FormatOptions& options)
      : table_(table), options_(options) {
    rows_left_ =
        options.max_rows(options.terminal_width && !table.keep_all_rows ? kRowsOnTerminal : 0);
    row_count_ = std::min(rows_left_, table.row_count);
    choose_columns();
    measure();
    if (options.terminal_width) fit(*options.terminal_width);
    for (Shown& column : columns_) {
      if (options.terminal_width) column.shorten_names(column.width);
    }
  }

  void write(Sink& sink) {
    std::string head;
    append_line(head, [](const Shown& column) { return column.header; });
    append_line(head, [](const Shown& column) { return std::string(column.width, '-'); });
    sink.write(head);
    write_rows(sink);
    // Later pages can only widen a column, and on a terminal they are cut to fit it.
    while (table_.next_page && rows_left_ > 0 && (row_count_ = table_.next_page(rows_left_)) > 0) {
      measure(options_.terminal_width.has_value());
      write_rows(sink);
    }
    sink.write(footer());
  }

 private:
  void write_rows(Sink& sink) {
    sink.write_items(row_count_, [this](size_t first, size_t last, std::string& out) {
      table_.for_each_row(first, last, [&](size_t /*index*/, const Row& row) {
        append_line(out, [&](const Shown& column) {
          const std::string_view* name = column.signature_in(row);
          return name != nullptr ? column.labels[index_of(column.names.find(*name))]
                                 : cell_text(row[column.index], column.type, column.width);
        });
      });
    });
    rows_left_ -= row_count_;
  }

  struct Shown {
    size_t index;
    ColumnType type;
    int drop_rank;
    std::string header;
    size_t width;
    bool is_text;
    /// The distinct signatures in it, and how each is shown.
    StringPool names = {};
    std::vector<std::string> labels = {};

    const std::string_view* signature_in(const Row& row) const {
      return type == ColumnType::kSignature ? std::get_if<std::string_view>(&row[index]) : nullptr;
    }
    void shorten_names(size_t most) {
      const auto safe = mapped(names.ids(), [&](StringId id) { return printable(names[id]); });
      labels = shorten_signatures({safe.begin(), safe.end()}, most);
    }
  };

  std::string number_text(const Cell& cell, double value, ColumnType type) const {
    std::string out;
    switch (type) {
      case ColumnType::kCount:
        if (const auto* whole = std::get_if<int64_t>(&cell)) return with_separators(*whole);
        break;
      case ColumnType::kDuration:
        if (!options_.time_unit) return human_duration(value);
        break;
      case ColumnType::kTimestamp:
        if (options_.time_unit) break;
        append_decimal(out, value / 1e9, 6);
        return out + " s";
      case ColumnType::kRatio:
        append_decimal(out, value, value > 0 && value < 0.01 ? 3 : 2);
        return out;
      case ColumnType::kBytes:
      case ColumnType::kMegabytes: return human_bytes(value);
      case ColumnType::kRate: return human_bytes(value) + "/s";
      default: break;
    }
    append_machine_number(out, cell, type, options_.time_unit.value_or(TimeUnit{}));
    return out;
  }

  std::string cell_text(const Cell& cell, ColumnType type, size_t width) const {
    if (const auto* text = std::get_if<std::string_view>(&cell))
      return clip_to_width(printable(*text), width);
    const std::optional<double> value = number_in(cell);
    return value ? number_text(cell, *value, type) : "";
  }

  void choose_columns() {
    for (size_t i = 0; i < table_.columns.size(); ++i) {
      const Column& column = table_.columns[i];
      if (column.audience != Audience::kAll && column.audience != Audience::kPeople) continue;
      const bool in_fixed_unit = options_.time_unit && is_time(column.type);
      const std::string header =
          printable(in_fixed_unit ? machine_header(column, *options_.time_unit) : column.name);
      columns_.push_back(
          {i, column.type, column.drop_rank, header, display_width(header), is_text(column.type)});
    }
  }

  void measure(bool keeps_text_widths = false) {
    table_.for_each_row(0, row_count_, [&](size_t /*index*/, const Row& row) {
      for (Shown& column : columns_) {
        if (keeps_text_widths && column.is_text) continue;
        if (const std::string_view* name = column.signature_in(row)) {
          column.names.intern(*name);
          continue;
        }
        const Cell& cell = row[column.index];
        column.width =
            std::max(column.width, display_width(cell_text(cell, column.type, SIZE_MAX)));
        column.is_text |= std::holds_alternative<std::string_view>(cell);
      }
    });
    for (Shown& column : columns_) {
      column.shorten_names(kSignatureWidthInFiles);
      for (const std::string& label : column.labels)
        column.width = std::max(column.width, display_width(label));
    }
  }

  size_t total_width(size_t text_limit) const {
    size_t total = 0;
    for (const Shown& column : columns_)
      total += kGap + (column.is_text ? std::min(column.width, text_limit) : column.width);
    return total - kGap;
  }

  void fit(size_t available) {
    while (total_width(kComfortableTextWidth) > available) {
      const auto least_needed = std::ranges::max_element(columns_, {}, &Shown::drop_rank);
      if (least_needed->drop_rank == 0) break;
      ++dropped_columns_;
      columns_.erase(least_needed);
    }
    size_t text_limit = available;
    while (text_limit > kNarrowestText && total_width(text_limit) > available) --text_limit;
    for (Shown& column : columns_) {
      if (!column.is_text) continue;
      column.width = std::min(column.width, text_limit);
      column.header = clip_to_width(column.header, column.width);
    }
  }

  template <class TextOf>
  void append_line(std::string& out, TextOf text_of) const {
    for (const Shown& column : columns_) {
      const std::string text = text_of(column);
      const size_t padding = column.width - std::min(column.width, display_width(text));
      out.append(column.is_text ? 0 : padding, ' ')
          .append(text)
          .append((column.is_text ? padding : 0) + kGap, ' ');
    }
    while (out.ends_with(' ')) out.pop_back();
    out += '\n';
  }

  std::string footer() const {
    std::vector<std::string> hidden;
    if (table_.next_page && rows_left_ == 0 && table_.next_page(1) > 0)
      hidden.emplace_back("more rows (--limit 0)");
    if (!table_.next_page && row_count_ < table_.row_count)
      hidden.push_back(counted(table_.row_count - row_count_, "row") + " (--limit 0)");
    if (dropped_columns_ > 0) hidden.push_back(counted(dropped_columns_, "column") + " (-f csv)");
    std::string out = hidden.empty() ? "" : fmt::format("Not shown: {}.\n", join(hidden, ", "));
    if (!table_.note.empty()) out += note_text(table_, options_);
    return out;
  }

  const Table& table_;
  const FormatOptions& options_;
  /// Of the page in hand, and how many more the limit allows.
  size_t row_count_ = 0;
  size_t rows_left_ = 0;
  size_t dropped_columns_ = 0;
  std::vector<Shown> columns_;
};

}  // namespace

void write_columns(const Table& table, const FormatOptions& options, Sink& sink) {
  if (table.row_count == 0)
    return sink.write(table.note.empty() ? "No data.\n" : note_text(table, options));
  ColumnWriter(table, options).write(sink);
}

}  // namespace gpuprof::output
