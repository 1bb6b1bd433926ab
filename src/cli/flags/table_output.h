#pragma once

#include <string>
#include <vector>

#include "base/error.h"
#include "cli/flags/options.h"
#include "output/tables/format.h"

namespace gpuprof::cli {

/// The flags that say how and where tables are written.
class TableOutput {
 public:
  void declare(Options& options);

  /// The format that tables sent to the first output get.
  output::Format format() const { return format_of(0); }

  /// Throws if a file for one of these reports could not be written. `stem` is what "-o ." means.
  void check(const std::vector<std::string>& reports, const std::string& stem) const;

  /// As in nsys, reports, formats and outputs pair up by position, and the last of each repeats.
  void write(std::vector<output::NamedTable> tables, const std::string& stem) const;

  const output::FormatOptions& options() const { return options_; }
  bool overwrites() const { return overwrite_; }

 private:
  output::Format format_of(size_t index) const;
  std::string path_of(size_t index, const std::string& report, const std::string& stem) const;

  std::vector<output::Format> formats_;
  std::vector<std::string> outputs_;
  output::FormatOptions options_;
  bool overwrite_ = false;
};

/// The -f of a command that describes the machine.
inline void declare_table_or_json(Options& options, bool& is_json) {
  options.parsed("-f,--format", "FORMAT", "column (default) or json",
                 [&is_json](const std::string& name) {
                   if (name != "column" && name != "table" && name != "json")
                     fail("'{}' is not column or json", name);
                   is_json = name == "json";
                 });
  options.choices("column json");
}

}  // namespace gpuprof::cli
