#include "record/python/python_stacks.h"

#include "base/text/text.h"
#include "record/python/python_event.h"
#include "record/python/python_options.h"

namespace gpuprof::record {
namespace {

/// Defines what is new of it. Zero if the text is no whole stack.
uint32_t number_python_stack(Recorder& recorder, std::string_view text) {
  const Catalog& catalog = recorder.catalog();
  uint32_t stack = 0;
  while (const auto frame = cpython::take_frame(text)) {
    const uint32_t caller = stack;
    stack = catalog.python().find(caller, *frame, catalog.strings());
    if (stack != 0) continue;
    recorder.define_own(
        definition_record(spool::RecordType::kPythonStack,
                          PythonStackDefinition{caller, frame->line, std::string(frame->function),
                                                std::string(frame->file)}));
    stack = catalog.python().stack_count();
  }
  return text.empty() ? stack : 0;
}

template <const Kind& Descriptor>
bool add_with_stack(Recorder& recorder, const Event::Head& head, const auto& row,
                    std::string_view text, uint32_t correlation = 0) {
  const PythonLinks links{number_python_stack(recorder, text), correlation};
  if (links.stack == 0) return false;
  const auto record = spool::event_record<Descriptor>(row);
  recorder.add_own({head, &Descriptor, bytes_of(record), bytes_of(links)});
  return true;
}

bool erase_notes(std::vector<Diagnostic>& notes, std::string_view code) {
  return std::erase_if(notes, [&](const Diagnostic& note) { return note.code == code; }) > 0;
}

/// Gives one warning, in place of those in `notes` that have the same cause.
void explain_lack_of_python(const Recorder& recorder, std::vector<Diagnostic>& notes) {
  const auto was_refused = [](const auto& entry) {
    return find_by(entry.second.notes, &Diagnostic::code, "unknown-python") != nullptr;
  };
  const bool lacks_pytorch = erase_notes(notes, "no-pytorch");
  if (std::ranges::any_of(recorder.catalog().processes(), was_refused)) {
    if (lacks_pytorch)
      add_warning(notes, "pytorch-python", "--pytorch saw no Python that it can hook");
  } else if (find_by(notes, &Diagnostic::code, "no-hooks") != nullptr &&
             recorder.catalog().processes().empty()) {
    erase_notes(notes, "no-collector");
  } else if (lacks_pytorch) {
    erase_notes(notes, "no-collector");
    add_warning(notes, "no-pytorch",
                "--pytorch saw no process start Python or import torch; a launcher that clears the "
                "environment hides both");
  } else {
    add_warning(notes, "no-python",
                "Python was not recorded: no process started CPython; gpuprof cannot see one that "
                "is loaded by dlopen(), linked with -static, or run without gpuprof's LD_PRELOAD{}",
                recorder.plan().recording.setting("pytorch").empty() ? "" : kImpliedSamplingHint);
  }
}

}  // namespace

void add_python_sample(Recorder& recorder, const SampleRun& run) {
  const auto [process, tid] = run.thread;
  const PythonSample sample{.time = {Nanos(run.start), Nanos(run.end)},
                            .thread = id_at<ThreadId>(tid),
                            .state = run.state};
  add_with_stack<kPythonSample>(recorder, {run.start, run.end, process, tid}, sample, *run.stack);
}

bool add_python_backtrace(Recorder& recorder, const Event& event) {
  std::string_view text = event.record;
  const auto call = spool::take<cpython::BacktraceRecord>(text);
  return call && add_with_stack<kPythonBacktrace>(
                     recorder, event.head,
                     PythonBacktrace{call->time, id_at<ThreadId>(event.head.tid),
                                     id_at<StringId>(call->name)},
                     text, static_cast<uint32_t>(call->correlation));
}

void explain_python(const Recorder& recorder, bool is_recovering, std::vector<Diagnostic>& notes) {
  const Recording& recording = recorder.plan().recording;
  const bool samples = recording.setting("python_sampling") == "true";
  if (!samples && recording.setting("python_backtrace").empty() &&
      !contains(recording.setting("trace"), "python-gil"))
    return;
  if (recorder.catalog().python().interpreters().empty()) {
    explain_lack_of_python(recorder, notes);
  } else if (samples && is_recovering) {
    add_note(notes, Severity::kLoss, "python-ended",
             "Python sampling ended with gpuprof, so the end of the run has no Python samples");
  }
}

}  // namespace gpuprof::record
