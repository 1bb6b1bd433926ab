#pragma once

// Gives the recorder events whose stacks have come as text.

#include "record/drain/recorder.h"
#include "record/python/sample_runs.h"

namespace gpuprof::record {

void add_python_sample(Recorder& recorder, const SampleRun& run);

/// Takes a kPythonBacktrace. False if the record is damaged.
bool add_python_backtrace(Recorder& recorder, const Event& event);

/// What must be said if Python was to be recorded.
void explain_python(const Recorder& recorder, bool is_recovering, std::vector<Diagnostic>& notes);

}  // namespace gpuprof::record
