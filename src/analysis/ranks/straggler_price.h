#pragma once

#include "analysis/ranks/job.h"
#include "analysis/ranks/job_replay.h"

namespace gpuprof::analysis::ranks {

/// A straggler that may turn out to cost too little, and its remedy.
struct Suspect {
  Straggler found;
  PaceEdit edit;
  /// The part of the job's time that is worth a finding.
  double least_saving = 0;
};

/// Replays the job without each, and puts those that matter in Job::stragglers.
void price_suspects(Job& job, const std::vector<Suspect>& suspects,
                    const std::vector<IntervalSet>& hidden_waits);

}  // namespace gpuprof::analysis::ranks
