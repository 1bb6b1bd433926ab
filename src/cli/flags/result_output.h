#pragma once

#include <string>

#include "base/system/console.h"
#include "cli/flags/options.h"
#include "output/tables/format.h"

namespace gpuprof::cli {

/// "-" is the console.
inline void write_result_file(const std::string& path, std::string_view content, bool overwrite) {
  OutputFile file(path, overwrite);
  file.write(content);
  file.commit();
  if (path != "-") notice("wrote {}", path);
}

/// The flags of a command whose result is one document.
class ResultOutput {
 public:
  /// With no `limit_help` there is no --limit. A command that can write a page passes `is_html`,
  /// which `-f html` sets.
  void declare(Options& options, const std::string& limit_help, bool* is_html = nullptr) {
    options.parsed("-f,--format", "FORMAT",
                   fmt::format("column (default), json, markdown, {}csv or tsv",
                               is_html != nullptr ? "html, " : ""),
                   [this, is_html](const std::string& name) {
                     const bool is_page = is_html != nullptr && name == "html";
                     if (is_html != nullptr) *is_html = is_page;
                     options_.format = is_page ? output::Format::kJson : output::parse_format(name);
                   });
    options.choices(is_html != nullptr ? "column json markdown html csv tsv"
                                       : "column json markdown csv tsv");
    options.text("-o,--output", path_, "FILE", "Write to this file instead of the console");
    options.flag("--force-overwrite", overwrite_, "Replace files that exist");
    if (!limit_help.empty())
      options.number("--limit", limit_help, [this](size_t rows) { options_.row_limit = rows; });
  }

  output::Format format() const { return options_.format; }
  const std::string& path() const { return path_; }
  bool overwrites() const { return overwrite_; }

  /// Throws if the file could not be written, before the work is done.
  void check(const std::string& path) const {
    if (path != "-") check_writable(path, overwrite_);
  }

  /// `write_to(options, sink)` gives the content.
  void write(auto write_to) const {
    output::FormatOptions options = options_;
    if (path_ == "-") options.terminal_width = terminal_width();
    StringSink content;
    write_to(options, content);
    write_file(path_, content.text());
  }

  void write_file(const std::string& path, std::string_view content) const {
    write_result_file(path, content, overwrite_);
  }

 private:
  output::FormatOptions options_;
  std::string path_ = "-";
  bool overwrite_ = false;
};

}  // namespace gpuprof::cli
