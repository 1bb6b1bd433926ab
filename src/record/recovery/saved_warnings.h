#pragma once

#include <vector>

#include "base/bytes.h"
#include "model/trace.h"

namespace gpuprof::record {

inline void put_warnings(ByteWriter& out, const std::vector<Diagnostic>& warnings) {
  out.put(warnings.size());
  for (const Diagnostic& warning : warnings) {
    out.put_text(warning.code);
    out.put_text(warning.message);
  }
}

inline std::vector<Diagnostic> get_warnings(ByteReader& in) {
  std::vector<Diagnostic> warnings;
  for (auto count = in.get<size_t>(); count > 0; --count)
    warnings.push_back({Severity::kWarning, in.get_text(), in.get_text()});
  return warnings;
}

}  // namespace gpuprof::record
