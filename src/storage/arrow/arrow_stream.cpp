#include "storage/arrow/arrow_stream.h"

#include <cerrno>
#include <deque>

#include "base/system/parallel.h"

namespace gpuprof::storage {
namespace {

constexpr size_t kRowsInBatch = size_t{1} << 20;

/// What an ArrowSchema or an ArrowArray owns. A consumer may move a child out and release it later,
/// so each owns only its own memory.
template <class Struct>
struct ArrowParts {
  std::string name;
  std::vector<std::shared_ptr<const void>> memory;
  std::vector<const void*> buffers;
  std::deque<Struct> inner;
  std::vector<Struct*> children;

  ArrowParts() = default;
  ArrowParts(const ArrowParts&) = delete;
  ArrowParts& operator=(const ArrowParts&) = delete;
  ~ArrowParts() {
    for (Struct& part : inner) {
      if (part.release != nullptr) part.release(&part);
    }
  }

  static void release(Struct* whole) {
    delete static_cast<ArrowParts*>(whole->private_data);
    whole->release = nullptr;
  }

  /// Not filled in.
  template <class T>
  T* add_buffer(size_t size) {
    const std::shared_ptr<T[]> values(new T[size + 1]);  // NOLINT(modernize-avoid-c-arrays)
    memory.emplace_back(values, values.get());
    buffers.push_back(values.get());
    return values.get();
  }
};

using SchemaParts = ArrowParts<ArrowSchema>;
using ArrayParts = ArrowParts<ArrowArray>;

SchemaParts& start_schema(ArrowSchema& schema, const char* format, std::string_view name) {
  auto* parts = new SchemaParts;
  parts->name = name;
  schema = {format,  parts->name.c_str(),  nullptr, ARROW_FLAG_NULLABLE, 0, nullptr,
            nullptr, SchemaParts::release, parts};
  return *parts;
}

/// `fill(parts)` adds its buffers and children, and gives its number of nulls.
void make_array(ArrowArray& array, size_t length, auto fill) {
  auto parts = std::make_unique<ArrayParts>();
  const int64_t nulls = fill(*parts);
  const bool has_dictionary = parts->children.empty() && !parts->inner.empty();
  array = {static_cast<int64_t>(length),
           nulls,
           0,
           std::ssize(parts->buffers),
           std::ssize(parts->children),
           parts->buffers.data(),
           parts->children.data(),
           has_dictionary ? &parts->inner.front() : nullptr,
           ArrayParts::release,
           parts.get()};
  static_cast<void>(parts.release());
}

/// The two buffers of Arrow's large strings.
struct TextBuffers {
  void add(std::string_view text) {
    bytes += text;
    offsets.push_back(std::ssize(bytes));
  }
  static void lend(const std::shared_ptr<const TextBuffers>& texts, ArrayParts& parts) {
    parts.memory.push_back(texts);
    parts.buffers.insert(parts.buffers.end(), {texts->offsets.data(), texts->bytes.data()});
  }

  std::vector<int64_t> offsets = {0};
  std::string bytes;
};

class ArrowExport {
 public:
  explicit ArrowExport(std::shared_ptr<const ColumnTable> table)
      : table_(std::move(table)), texts_(table_->columns.size()) {}

  void describe(ArrowSchema& schema) const {
    SchemaParts& parts = start_schema(schema, "+s", "");
    schema.flags = 0;
    for (const ColumnTable::Column& column : table_->columns) {
      const bool is_text = column.type == ColumnTable::Type::kText;
      const char* format = column.type == ColumnTable::Type::kReal ? "g"
                           : !is_text                              ? "l"
                           : table_->has_dictionaries              ? "i"
                                                                   : "U";
      ArrowSchema& child = *parts.children.emplace_back(&parts.inner.emplace_back());
      SchemaParts& own = start_schema(child, format, column.name);
      if (is_text && table_->has_dictionaries)
        start_schema(*(child.dictionary = &own.inner.emplace_back()), "U", "");
    }
    schema.n_children = std::ssize(parts.children);
    schema.children = parts.children.data();
  }

  void next(ArrowArray& batch) {
    const size_t count = std::min(kRowsInBatch, table_->row_count - next_row_);
    batch = {};
    if (count == 0) return;
    make_array(batch, count, [&](ArrayParts& parts) {
      parts.buffers = {nullptr};
      while (parts.children.size() < texts_.size())
        parts.children.push_back(&parts.inner.emplace_back());
      parallel_for(texts_.size(), [&](size_t column) {
        make_array(*parts.children[column], count,
                   [&](ArrayParts& own) { return fill(column, count, own); });
      });
      return 0;
    });
    next_row_ += count;
  }

  std::string error;

 private:
  struct Texts {
    ColumnTexts distinct;
    std::shared_ptr<TextBuffers> dictionary = std::make_shared<TextBuffers>();
  };

  /// Calls `store(row, value)` for each row, and counts the missing values.
  int64_t read(const ColumnTable::Column& column, size_t count, uint8_t* validity,
               auto store) const {
    std::array<int64_t, 4096> block{};
    std::fill_n(validity, (count + 7) / 8, UINT8_MAX);
    int64_t nulls = 0;
    for (size_t row = 0; row < count;) {
      const std::span values = std::span(block).first(std::min(block.size(), count - row));
      column.fill(next_row_ + row, values);
      for (const int64_t value : values) {
        const bool is_null = value == ColumnTable::kNull;
        if (is_null) validity[row / 8] &= ~(1U << row % 8), ++nulls;
        store(row++, is_null ? std::nullopt : std::optional(value));
      }
    }
    return nulls;
  }

  int64_t fill(size_t index, size_t count, ArrayParts& parts) {
    using Value = std::optional<int64_t>;
    const ColumnTable::Column& column = table_->columns[index];
    auto* validity = parts.add_buffer<uint8_t>((count + 7) / 8);
    if (column.type != ColumnTable::Type::kText) {
      auto* numbers = parts.add_buffer<int64_t>(count);
      return read(column, count, validity,
                  [numbers](size_t row, Value value) { numbers[row] = value.value_or(0); });
    }
    std::optional<Texts>& texts = texts_[index];
    if (!texts) {
      texts = {ColumnTexts(column, table_->row_count)};
      for (const std::string& text : texts->distinct.texts) texts->dictionary->add(text);
    }
    const std::vector<int32_t>& places = texts->distinct.places;
    if (!table_->has_dictionaries) {
      const auto plain = std::make_shared<TextBuffers>();
      const int64_t nulls = read(column, count, validity, [&](size_t /*row*/, Value key) {
        plain->add(key ? std::string_view(texts->distinct.texts[places[*key]]) : "");
      });
      TextBuffers::lend(plain, parts);
      return nulls;
    }
    make_array(parts.inner.emplace_back(), texts->distinct.texts.size(), [&](ArrayParts& own) {
      own.buffers = {nullptr};
      TextBuffers::lend(texts->dictionary, own);
      return 0;
    });
    auto* indices = parts.add_buffer<int32_t>(count);
    return read(column, count, validity,
                [&](size_t row, Value key) { indices[row] = key ? places[*key] : 0; });
  }

  std::shared_ptr<const ColumnTable> table_;
  std::vector<std::optional<Texts>> texts_;
  size_t next_row_ = 0;
};

int run_export(ArrowArrayStream* stream, auto step) noexcept {
  auto& state = *static_cast<ArrowExport*>(stream->private_data);
  try {
    step(state);
    return 0;
  } catch (const std::exception& error) {
    state.error = error.what();
    return EIO;
  }
}

}  // namespace

void export_arrow_stream(std::shared_ptr<const ColumnTable> table, ArrowArrayStream& stream) {
  stream = {[](ArrowArrayStream* self, ArrowSchema* out) {
              return run_export(self, [out](ArrowExport& state) { state.describe(*out); });
            },
            [](ArrowArrayStream* self, ArrowArray* out) {
              return run_export(self, [out](ArrowExport& state) { state.next(*out); });
            },
            [](ArrowArrayStream* self) {
              return static_cast<ArrowExport*>(self->private_data)->error.c_str();
            },
            [](ArrowArrayStream* self) {
              delete static_cast<ArrowExport*>(self->private_data);
              self->release = nullptr;
            },
            new ArrowExport(std::move(table))};
}

}  // namespace gpuprof::storage
