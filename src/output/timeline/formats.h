#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "analysis/tensorrt/layer_link.h"
#include "base/system/output.h"

namespace gpuprof::output {

using analysis::Analysis;
struct DiagnosisReport;

struct Nsys2jsonOptions {
  /// Of kernel, nvtx, nvtx-kernel and cuda-api.
  std::vector<std::string> activities;
  std::vector<std::string> range_prefixes;
  /// Regular expressions and Chrome's names for colours, as a JSON object.
  std::string color_scheme;

  bool operator==(const Nsys2jsonOptions&) const = default;
};

struct ExportOptions {
  Nsys2jsonOptions nsys2json;
  /// Adds what the engine says of each TensorRT layer to its ranges and its GPU work. May be null.
  const analysis::LayerLink* layers = nullptr;
  /// For a page of some ranks of a job: what `analyze` says of all. May be null.
  const DiagnosisReport* job = nullptr;
};

struct ExportFormat {
  std::string_view name;
  std::string_view extension;
  /// Null for a trace file, which is saved and not drawn.
  void (*write)(const Analysis& analysis, const ExportOptions& options, Sink& sink);
  Parts parts = kEverything;
};

const ExportFormat& find_export_format(std::string_view name);

void write_folded(const Analysis& analysis, const ExportOptions& options, Sink& sink);
void write_python_folded(const Analysis& analysis, const ExportOptions& options, Sink& sink);
void write_perfetto(const Analysis& analysis, const ExportOptions& options, Sink& sink);
void write_nsys2json(const Analysis& analysis, const ExportOptions& options, Sink& sink);

/// The Trace Event Format that Perfetto and chrome://tracing read.
void write_chrome_json(const Analysis& analysis, const ExportOptions& options, Sink& sink);

/// Nanoseconds as the format's fractional microseconds.
void append_microseconds(std::string& out, Nanos time);

/// The names of the ranges, as a JSON array.
void append_range_names(std::string& out, const Trace& trace, const std::vector<RangeId>& ranges,
                        std::span<const uint32_t> captured);

}  // namespace gpuprof::output
