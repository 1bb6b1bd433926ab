#pragma once

#include "model/identities.h"

namespace gpuprof::storage {

/// Says which process each event on a GPU belongs to. The file does not, since PyTorch writes one
/// process to a file, but tools merge the ranks of a job into one.
class KinetoRanks {
 public:
  /// Each takes an event's "pid" as it is written, and its place in the file.
  void note_host_event(ProcessId process, std::string_view pid, uint64_t place);
  void note_gpu_event(const Kind& kind, std::string_view pid, uint64_t place);

  /// Gives streams their processes, and processes their ranks.
  void settle(Trace& trace, Identities& ids);

 private:
  struct Host {
    /// What a merging tool put before the pid, such as "[TP01]".
    StringId label{};
    uint64_t first_place = 0;
    uint64_t last_place = 0;
  };
  struct GpuEvent {
    StringId label;
    uint32_t place;
  };

  StringId label_of(std::string_view pid);
  void share_out(Trace& trace, const std::vector<ProcessId>& callers);
  void number_ranks(Trace& trace, const std::vector<ProcessId>& ranks) const;

  StringPool labels_;
  IdVector<ProcessId, Host> hosts_;
  PerKind<std::vector<GpuEvent>> gpu_events_;
};

}  // namespace gpuprof::storage
