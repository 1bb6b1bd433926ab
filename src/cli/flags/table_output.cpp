#include "cli/flags/table_output.h"

#include <algorithm>

#include "base/system/console.h"
#include "base/text/text.h"

namespace gpuprof::cli {
namespace {

template <class T>
const T& paired(const std::vector<T>& values, size_t index) {
  return values[std::min(index, values.size() - 1)];
}

}  // namespace

void TableOutput::declare(Options& options) {
  options.parsed("-f,--format", "FORMAT", "column (default), csv, tsv, json or markdown",
                 [this](const std::string& names) {
                   for (const std::string& name : split(names.empty() ? "," : names, ','))
                     formats_.push_back(output::parse_format(name));
                 });
  options.choices("column csv tsv json markdown");
  options.list("-o,--output", outputs_, "BASE",
               "Write BASE_REPORT.csv and so on; '.' is the trace's name, '-' the console");
  options.flag("--force-overwrite", overwrite_, "Replace files that exist");
  options.parsed("--timeunit", "UNIT", "ns, us, ms or sec", [this](const std::string& name) {
    options_.time_unit = output::parse_time_unit(name);
  });
  options.choices("ns us ms sec");
  options.number("--limit", "Rows in each table, 0 for all (default: 25 on a terminal, else all)",
                 [this](size_t rows) { options_.row_limit = rows; });
}

output::Format TableOutput::format_of(size_t index) const {
  if (!formats_.empty()) return paired(formats_, index);
  return outputs_.empty() || paired(outputs_, index) == "-" ? output::Format::kColumn
                                                            : output::Format::kCsv;
}

std::string TableOutput::path_of(size_t index, const std::string& report,
                                 const std::string& stem) const {
  const std::string base = outputs_.empty() ? "-" : paired(outputs_, index);
  if (base == "-") return "-";
  if (base.starts_with('@')) fail("-o {}: gpuprof runs no commands; use a shell pipe", base);
  std::string name = report;
  std::ranges::replace(name, ':', '_');
  return fmt::format("{}_{}.{}", base == "." ? stem : base, name,
                     output::file_extension(format_of(index)));
}

void TableOutput::check(const std::vector<std::string>& reports, const std::string& stem) const {
  for (size_t i = 0; i < reports.size(); ++i) {
    if (const std::string path = path_of(i, reports[i], stem); path != "-")
      check_writable(path, overwrite_);
  }
}

void TableOutput::write(std::vector<output::NamedTable> tables, const std::string& stem) const {
  for (size_t first = 0, last = 0; first < tables.size(); first = last) {
    const std::string path = path_of(first, tables[first].name, stem);
    output::FormatOptions options = options_;
    options.format = format_of(first);
    if (path == "-") options.terminal_width = terminal_width();
    for (last = first + 1; last < tables.size() && path_of(last, tables[last].name, stem) == path &&
                           format_of(last) == options.format;)
      ++last;
    OutputFile file(path, overwrite_);
    output::write_tables(std::span(tables).subspan(first, last - first), options, file);
    file.commit();
    if (path != "-") notice("wrote {}", path);
  }
}

}  // namespace gpuprof::cli
