#pragma once

#include "base/error.h"
#include "cli/flags/options.h"

namespace gpuprof::cli {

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
