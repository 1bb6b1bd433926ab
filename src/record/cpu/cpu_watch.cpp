#include "record/cpu/cpu_watch.h"

#include "base/system/console.h"

namespace gpuprof::record {
namespace {

void describe_sampling(const sampling::Request& request, const sampling::PerfEvents& events,
                       Recording& recording) {
  if (request.takes_switches) recording.settings["cpuctxsw"] = "process-tree";
  if (!request.takes_samples) return;
  recording.settings["sample"] = "process-tree";
  recording.settings["sampling_frequency"] =
      std::to_string(std::chrono::seconds(1) / request.interval);
  recording.settings["backtrace"] =
      sampling::kUnwindingNames.at(static_cast<size_t>(request.unwinding));
  recording.settings["sample_kernel"] = events.samples_kernel() ? "true" : "false";
  if (request.unwinding == sampling::Unwinding::kDwarf && events.lacks_memory()) {
    add_warning(recording.diagnostics, "cpu-memory",
                "there is little lockable memory, so a CPU sample holds only {} of its "
                "stack; raise ulimit -l or kernel.perf_event_mlock_kb",
                human_bytes(events.stack_size()));
  }
}

}  // namespace

CpuWatch::CpuWatch(const sampling::Request& request, pid_t pid, const spool::Header& header,
                   Recording& recording) {
  if (!request.takes_samples && !request.takes_switches) return;
  try {
    sampler_.emplace(request, pid, [&header] { return header.paused_at != 0; });
    describe_sampling(request, sampler_->events(), recording);
  } catch (const Error& refusal) {
    add_warning(recording.diagnostics, "no-cpu-sampling", "{} not recorded: {}",
                request.takes_samples ? "CPU samples were" : "context switches were",
                refusal.what());
  }
}

void CpuWatch::start(Recorder& recorder) {
  if (!sampler_) return;
  recorder.set_sampling({recorder.plan().launched_at, true});
  sampler_->start();
}

void CpuWatch::deliver(Recorder& recorder) {
  if (!sampler_) return;
  if (!sampler_->failure().empty()) return finish(recorder);
  // An event from after the last drain may lie in a window that the recorder has yet to hear of.
  for (const auto& seen : sampler_->take(recorder.drained_at())) hand_over(seen, recorder);
}

void CpuWatch::finish(Recorder& recorder) {
  if (!sampler_) return;
  sampler_->stop();
  for (const auto& seen : sampler_->take(sampling::kEndOfTime)) hand_over(seen, recorder);
  recorder.set_sampling({recorder.sampling().complete_until, false});
  if (const std::string failure = sampler_->failure(); !failure.empty())
    warn("CPU sampling has stopped: {}", failure);
  sampler_.reset();
}

void CpuWatch::hand_over(const sampling::Observations& seen, Recorder& recorder) {
  using enum sampling::CpuEvent::Kind;
  for (const auto& process : seen.processes)
    recorder.define_own(definition_record(spool::RecordType::kSeenProcess, process));
  for (const auto& thread : seen.threads)
    recorder.define_own(definition_record(spool::RecordType::kSeenThread, thread));
  frames_.define(seen.stacks.frames, recorder);
  std::span<const uint32_t> stacks = seen.stacks.entries;
  std::string record;
  for (const sampling::CpuEvent& event : seen.events) {
    if (event.kind != kSample && event.kind != kLost && event.kind != kThrottled) {
      recorder.add_switch(event);
      continue;
    }
    const auto lost = static_cast<uint32_t>(event.kind == kLost ? event.count : 0);
    record = bytes_of(CpuRecord{.kind = event.kind, .cpu = event.cpu, .lost = lost});
    if (event.kind == kSample) {
      frames_.append(stacks.first(event.count), record);
      stacks = stacks.subspan(event.count);
    }
    recorder.add_own({{event.time, event.time, event.process, event.tid}, nullptr, record});
  }
  recorder.set_sampling({seen.complete_until, true});
}

}  // namespace gpuprof::record
