#pragma once

#include <deque>

#include "output/reports/report.h"

namespace gpuprof::output {

/// A trace split by rank. Launchers and the like come last, with no rank.
class RankSplit {
 public:
  RankSplit(const Analysis& analysis, analysis::RegionOptions options);

  /// The report's rows for each rank in turn, after a Rank column. They refer to this object.
  Table run(const ReportRequest& request) const;

 private:
  struct Part {
    Part(int64_t number, Trace selected, analysis::RegionOptions options)
        : rank(number), trace(std::move(selected)), analysis(trace, options) {}

    int64_t rank;
    Trace trace;
    Analysis analysis;
  };
  std::deque<Part> parts_;
};

}  // namespace gpuprof::output
