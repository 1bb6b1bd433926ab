#include "gpuprof/c_api.h"

#include <set>

#include "api/source.h"
#include "base/json/json.h"
#include "base/text/text.h"
#include "storage/arrow/arrow_stream.h"

struct GpuprofTrace {
  std::shared_ptr<const gpuprof::api::Source> source;
};

struct GpuprofColumns {
  std::shared_ptr<const gpuprof::ColumnTable> table;
};

namespace gpuprof {
namespace {

/// A table with all that it points to.
class OwnedTable : public GpuprofTable {
 public:
  explicit OwnedTable(const output::Table& table) : GpuprofTable() {
    std::vector<size_t> shown;
    for (size_t i = 0; i < table.columns.size(); ++i) {
      if (table.columns[i].audience == output::Audience::kPeople) continue;
      shown.push_back(i);
      columns_.push_back(keep(output::machine_header(table.columns[i], {})));
    }
    values_.reserve(table.row_count * shown.size());
    table.for_each_row(0, table.row_count, [&](size_t /*index*/, const output::Row& row) {
      for (const size_t i : shown) values_.push_back(to_value(row[i], table.columns[i].type));
    });
    column_count = shown.size();
    row_count = table.row_count;
    columns = columns_.data();
    values = values_.data();
  }

 private:
  const char* keep(std::string_view text) {
    const auto known = texts_.find(text);
    return (known != texts_.end() ? known : texts_.emplace(text).first)->c_str();
  }

  GpuprofValue to_value(const output::Cell& cell, output::ColumnType type) {
    if (const auto* text = std::get_if<std::string_view>(&cell))
      return {kGpuprofText, 0, 0, keep(*text), text->size()};
    const std::optional<double> number = output::number_in(cell);
    if (!number) return {};
    if (type == output::ColumnType::kMegabytes || type == output::ColumnType::kRate)
      return {kGpuprofReal, 0, *number / 1e6, nullptr, 0};
    if (const auto* whole = std::get_if<int64_t>(&cell))
      return {kGpuprofInteger, *whole, 0, nullptr, 0};
    return {kGpuprofReal, 0, *number, nullptr, 0};
  }

  std::set<std::string, std::less<>> texts_;
  std::vector<const char*> columns_;
  std::vector<GpuprofValue> values_;
};

class OwnedBytes : public GpuprofBytes {
 public:
  explicit OwnedBytes(std::string bytes) : GpuprofBytes(), bytes_(std::move(bytes)) {
    data = bytes_.c_str();
    size = bytes_.size();
  }

 private:
  std::string bytes_;
};

thread_local std::string last_error;

template <class Make>
auto or_else(decltype(std::declval<Make>()()) failure, const Make& make) noexcept {
  try {
    return make();
  } catch (const std::bad_alloc&) {
    last_error = "out of memory";
  } catch (const std::exception& error) {
    last_error = error.what();
  }
  return failure;
}

template <class T>
T* given(T* argument, const char* name) {
  if (argument == nullptr) fail("the {} is null", name);
  return argument;
}

const api::Source& source_of(const GpuprofTrace* trace) { return *given(trace, "trace")->source; }
output::Table report_of(const GpuprofTrace* trace, const char* name) {
  return source_of(trace).reports({given(name, "name")}).front().table;
}
output::Format format_named(const char* name) {
  return output::parse_format(given(name, "format"));
}

api::Words words_of(const char* const* words, size_t count) {
  api::Words list;
  while (list.size() < count)
    list.emplace_back(given(given(words, "list of words")[list.size()], "word"));
  return list;
}

std::string_view view_of(const GpuprofBytes* bytes) {
  return {given(given(bytes, "summary")->data, "summary"), bytes->size};
}

GpuprofTrace* open_words(const api::Words& words) {
  const auto source = std::make_shared<api::Source>(words, api::Source::Reading::kTraces);
  source->open();
  return new GpuprofTrace{source};
}

GpuprofBytes* bytes_or_null(const auto& make) {
  return or_else(nullptr, [&] { return new OwnedBytes(make()); });
}

}  // namespace
}  // namespace gpuprof

using namespace gpuprof;  // NOLINT(google-build-using-namespace): the functions below are C's.

const char* gpuprof_last_error() { return last_error.c_str(); }
int gpuprof_api_version() { return GPUPROF_API_VERSION; }
const char* gpuprof_version() { return GPUPROF_VERSION; }

GpuprofTrace* gpuprof_open(const char* path) {
  return or_else(nullptr, [=] { return open_words({"--", given(path, "path")}); });
}

GpuprofTrace* gpuprof_open_with(const char* const* words, size_t count) {
  return or_else(nullptr, [=] { return open_words(words_of(words, count)); });
}

void gpuprof_close(GpuprofTrace* trace) { delete trace; }

GpuprofTable* gpuprof_report(const GpuprofTrace* trace, const char* name) {
  return or_else(nullptr, [=] { return new OwnedTable(report_of(trace, name)); });
}

void gpuprof_free_table(GpuprofTable* table) { delete static_cast<OwnedTable*>(table); }
void gpuprof_free_bytes(GpuprofBytes* bytes) { delete static_cast<OwnedBytes*>(bytes); }
void gpuprof_free_columns(GpuprofColumns* columns) { delete columns; }

const char* gpuprof_report_name(size_t index) {
  const std::span<const output::Report> reports = output::all_reports();
  return index < reports.size() ? reports[index].name.c_str() : nullptr;
}

const char* gpuprof_table_name(size_t index) {
  static const std::vector<std::string> kNames = output::data_table_names();
  return index < kNames.size() ? kNames[index].c_str() : nullptr;
}

GpuprofBytes* gpuprof_analyze(const GpuprofTrace* trace, const char* format) {
  return bytes_or_null([=] { return source_of(trace).analyze(format_named(format)); });
}

GpuprofBytes* gpuprof_stats(const GpuprofTrace* trace, const char* reports, const char* format) {
  return bytes_or_null([=] {
    StringSink text;
    output::write_tables(source_of(trace).reports(split(given(reports, "list of reports"), ',')),
                         {format_named(format)}, text);
    return text.text();
  });
}

GpuprofBytes* gpuprof_diff(const GpuprofTrace* before, const GpuprofTrace* after,
                           const char* format) {
  return bytes_or_null(
      [=] { return source_of(after).diff_from(source_of(before), format_named(format)); });
}

GpuprofBytes* gpuprof_html(const GpuprofTrace* trace) {
  return bytes_or_null([=] { return source_of(trace).html(); });
}

GpuprofBytes* gpuprof_take_warnings(const GpuprofTrace* trace) {
  return bytes_or_null([=] { return json_text(Json(source_of(trace).take_warnings())); });
}

GpuprofColumns* gpuprof_table_columns(const GpuprofTrace* trace, const char* name) {
  return or_else(nullptr, [=] {
    return new GpuprofColumns{
        std::make_shared<ColumnTable>(source_of(trace).table(given(name, "name")))};
  });
}

GpuprofColumns* gpuprof_report_columns(const GpuprofTrace* trace, const char* name) {
  return or_else(nullptr, [=] {
    return new GpuprofColumns{
        std::make_shared<ColumnTable>(output::report_columns(report_of(trace, name)))};
  });
}

int64_t gpuprof_count_rows(const GpuprofColumns* columns) {
  return or_else(-1,
                 [=] { return static_cast<int64_t>(given(columns, "table")->table->row_count); });
}

int gpuprof_stream(const GpuprofColumns* columns, ArrowArrayStream* stream) {
  return or_else(-1, [=] {
    storage::export_arrow_stream(given(columns, "table")->table, *given(stream, "stream"));
    return 0;
  });
}

GpuprofBytes* gpuprof_list_files(const char* const* words, size_t count) {
  return bytes_or_null([=] {
    std::string files;
    for (const std::string& path : words_of(words, count)) {
      for (const std::string& file : cli::files_of_job(path)) files += file + '\0';
    }
    return files;
  });
}

GpuprofBytes* gpuprof_summarize(const char* path, size_t place, const char* const* words,
                                size_t count) {
  return bytes_or_null([=] {
    return api::Source(words_of(words, count), api::Source::Reading::kSummaries)
        .summarize(given(path, "path"), place);
  });
}

GpuprofBytes* gpuprof_merge(const GpuprofBytes* summaries, size_t count) {
  return bytes_or_null([=] {
    output::JobSummary merged;
    for (size_t i = 0; i < count; ++i)
      merged.merge(output::JobSummary::unpack(view_of(given(summaries, "list of summaries") + i)));
    return merged.pack();
  });
}

GpuprofTrace* gpuprof_open_summary(const GpuprofBytes* summary, const char* const* words,
                                   size_t count) {
  return or_else(nullptr, [=] {
    const auto source =
        std::make_shared<api::Source>(words_of(words, count), api::Source::Reading::kSummaries);
    source->open_summary(view_of(summary));
    return new GpuprofTrace{source};
  });
}
