#include "storage/import/kineto/kineto_ranks.h"

#include <set>

#include "base/text/text.h"
#include "model/correlation_set.h"

namespace gpuprof::storage {

StringId KinetoRanks::label_of(std::string_view pid) {
  const size_t size = pid.find_last_not_of("0123456789.") + 1;
  return size == 0 ? StringId{} : labels_.intern(pid.substr(0, size));
}

void KinetoRanks::note_host_event(ProcessId process, std::string_view pid, uint64_t place) {
  if (index_of(process) == hosts_.size()) hosts_.add({label_of(pid), place});
  hosts_[process].last_place = place;
}

void KinetoRanks::note_gpu_event(const Kind& kind, std::string_view pid, uint64_t place) {
  gpu_events_[kind].push_back({label_of(pid), static_cast<uint32_t>(place)});
}

void KinetoRanks::settle(Trace& trace, Identities& ids) {
  IdVector<ProcessId, char> makes_calls(trace.processes.size());
  for (const Call& call : trace.calls) makes_calls[trace.process_id(call.thread)] = 1;
  std::vector<ProcessId> callers =
      filtered(makes_calls.ids(), [&](ProcessId id) { return makes_calls[id] != 0; });
  // With no host events, each label is a rank.
  std::set<StringId> labels;
  for (const GpuEvent& event : gpu_events_[kKernel]) labels.insert(event.label);
  for (const StringId label : labels) {
    if (!trace.calls.empty() || labels.size() == 1) break;
    const Host* host = find_by(hosts_, &Host::label, label);
    callers.push_back(host != nullptr ? id_at<ProcessId>(host - hosts_.data())
                                      : ids.process(-2 - int64_t{index_of(label)}, -1));
    if (host == nullptr) hosts_.add({label});
  }
  if (trace.processes.empty()) ids.process(-1, -1);
  for (Process& process : trace.processes) process.rank = trace.recordings.front().rank;
  for (Stream& stream : trace.streams) stream.process = callers.empty() ? ProcessId{} : callers[0];
  if (callers.size() > 1) share_out(trace, callers);
}

void KinetoRanks::share_out(Trace& trace, const std::vector<ProcessId>& callers) {
  CorrelationSet calls;
  for (const Call& call : trace.calls)
    calls.insert(index_of(trace.process_id(call.thread)), static_cast<uint64_t>(call.correlation));
  std::map<StringId, std::vector<ProcessId>> labelled;
  for (const ProcessId process : callers) labelled[hosts_[process].label].push_back(process);

  // Launchers start ranks in the order of their GPUs.
  std::vector<ProcessId> by_pid = callers;
  sort_by(by_pid, [&](ProcessId id) { return trace.processes[id].pid; });
  // Where ranks' events are mixed, an event's place in the file says nothing.
  std::set<ProcessId> interleaved;
  ProcessId furthest = callers[0];
  for (const ProcessId id : std::span(callers).subspan(1)) {
    if (hosts_[furthest].last_place > hosts_[id].first_place) interleaved.insert({furthest, id});
    if (hosts_[id].last_place > hosts_[furthest].last_place) furthest = id;
  }

  // By its label; else by whose part of the file it lies in; else by its launch; else by its GPU.
  uint64_t guesses = 0;
  uint64_t events = 0;
  const auto owner_of = [&](GpuEvent event, uint64_t correlation, uint32_t device) {
    const std::vector<ProcessId>* same = find_value(labelled, event.label);
    const std::vector<ProcessId>& all = same != nullptr ? *same : callers;
    const auto launched = [&](ProcessId id) { return calls.contains(index_of(id), correlation); };
    const ProcessId by_place =
        *std::prev(std::partition_point(all.begin() + 1, all.end(), [&](ProcessId id) {
          return hosts_[id].first_place <= event.place;
        }));
    if (all.size() == 1 || (!interleaved.contains(by_place) && launched(by_place))) return by_place;
    const auto first = std::ranges::find_if(all, launched);
    if (first == all.end()) return by_place;
    if (std::none_of(first + 1, all.end(), launched)) return *first;
    ++guesses;
    return device < by_pid.size() && launched(by_pid[device]) ? by_pid[device] : *first;
  };

  // Ranks may each call their GPU 0.
  std::map<std::pair<ProcessId, GpuId>, GpuId> gpus;
  std::set<GpuId> taken_gpus;
  std::map<std::pair<ProcessId, StreamId>, StreamId> streams;
  const IdVector<StreamId, Stream> unowned = std::exchange(trace.streams, {});
  const auto stream_of = [&](ProcessId owner, StreamId id) {
    const auto [known, is_new] = streams.try_emplace({owner, id});
    if (!is_new) return known->second;
    Stream stream = unowned[id];
    const auto [gpu, is_first] = gpus.try_emplace({owner, stream.gpu}, stream.gpu);
    if (is_first && !taken_gpus.insert(stream.gpu).second)
      gpu->second = trace.gpus.add(trace.gpus[stream.gpu]);
    stream.process = owner;
    stream.gpu = gpu->second;
    return known->second = trace.streams.add(stream);
  };
  for (const Kind* kind : kKinds) {
    if (gpu_events_[*kind].empty()) continue;
    trace.rewrite(*kind, [&, event = gpu_events_[*kind].begin()](Batch& batch) mutable {
      for (size_t row = 0; row < batch.size; ++row, ++event, ++events) {
        int64_t& stream = batch[Role::kStream][row];
        const auto id = id_at<StreamId>(stream);
        stream = index_of(
            stream_of(owner_of(*event, batch[Role::kCorrelation][row], unowned[id].device), id));
      }
    });
  }
  trace.rewrite(kTensorMemory, [&](Batch& batch) {
    for (size_t row = 0; row < batch.size; ++row) {
      int64_t& gpu = batch[Role::kGpu][row];
      const std::pair key(id_at<ProcessId>(batch[Role::kProcess][row]), id_at<GpuId>(gpu));
      gpu = index_of(value_or(gpus, key, key.second));
    }
  });
  note_fault(trace.recordings.front(), "guessed-rank", guesses, events,
             fmt::format("{} could belong to any of several processes, and may be under the wrong "
                         "one; name each rank's own file instead",
                         counted(guesses, "GPU event")));
  std::set<ProcessId> owners;
  for (const Stream& stream : trace.streams) owners.insert(stream.process);
  if (owners.size() > 1) number_ranks(trace, {owners.begin(), owners.end()});
}

/// By the number in each label, if that tells them apart. Otherwise in the order of the file.
void KinetoRanks::number_ranks(Trace& trace, const std::vector<ProcessId>& ranks) const {
  const auto numbers = mapped(ranks, [this](ProcessId id) {
    std::string_view label = labels_[hosts_[id].label];
    label.remove_prefix(std::min(label.find_first_of("0123456789"), label.size()));
    return parse_integer(label.substr(0, label.find_first_not_of("0123456789"))).value_or(-1);
  });
  const bool are_numbered =
      !holds(numbers, -1) && std::set(numbers.begin(), numbers.end()).size() == ranks.size();
  trace.recordings.front().rank.reset();
  for (Process& process : trace.processes) process.rank.reset();
  for (size_t i = 0; i < ranks.size(); ++i)
    trace.processes[ranks[i]].rank = are_numbered ? numbers[i] : static_cast<int64_t>(i);
}

}  // namespace gpuprof::storage
