#pragma once

#include <string>
#include <vector>

#include "trace/trace.h"

namespace gpuprof::selftest {

struct Check {
  std::string name;
  bool holds;
  std::string detail;
};

/// Compares a trace of the workload with what the workload is known to do.
std::vector<Check> check_trace(const Trace& trace, const std::vector<Nanos>& event_timings);

}  // namespace gpuprof::selftest
