#pragma once

#include "machine/monitor/smi_fields.h"

namespace gpuprof::machine {

/// nvidia-smi's --format, and JSON lines.
struct LineFormat {
  bool is_json = false;
  bool has_header = true;
  bool has_units = true;
};

/// A --query-gpu or a --query-compute-apps.
struct SmiQuery {
  std::vector<const SmiField*> fields;
  bool lists_processes = false;
};

/// Empty for a format that has none.
std::string query_header(const SmiQuery& query, const LineFormat& format);

/// A line for each GPU, or for each process that computes.
std::string query_rows(const SmiQuery& query, const LineFormat& format, const Nvml& nvml,
                       const std::vector<Nvml::Device>& devices);

}  // namespace gpuprof::machine
