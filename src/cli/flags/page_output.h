#pragma once

#include <cstdint>

#include "base/console.h"
#include "base/units.h"
#include "output/viewer/pages.h"

namespace gpuprof::cli {

/// The page is made from reports too, so export/ cannot list it.
inline const output::ExportFormat& format_or_page(std::string_view type) {
  return type == output::kPageFormat.name ? output::kPageFormat : output::find_export_format(type);
}

inline void warn_if_page_is_large(uint64_t size) {
  if (size <= output::kLargestHandyPage) return;
  warn(
      "the page is {}; past {} it is slow to open and too large for mail, so select less with "
      "--from and --to, --region, --skip-first or --rank",
      human_bytes(static_cast<double>(size)), human_bytes(output::kLargestHandyPage));
}

}  // namespace gpuprof::cli
