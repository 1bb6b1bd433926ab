#pragma once

#include <string_view>

#include "analysis/analysis.h"
#include "base/output.h"

namespace gpuprof {

struct ExportFormat {
  std::string_view name;
  std::string_view extension;
  void (*write)(const Analysis& analysis, Sink& sink);
};

const ExportFormat& find_export_format(std::string_view name);

}  // namespace gpuprof
