#pragma once

#include <linux/perf_event.h>
#include <poll.h>
#include <sys/types.h>

#include <memory>
#include <vector>

#include "record/sampling/kernel_record.h"

namespace gpuprof::record::sampling {

struct Refusal {
  std::string cause;
  std::string remedy;
};

/// Tries the kernel. Nothing if it lets this user sample their own processes.
std::optional<Refusal> probe_perf_events();

/// The kernel's records of a process and all that it starts, in a ring for each CPU.
class PerfEvents {
 public:
  /// `pid` has yet to call exec. If the kernel refuses, throws an Error that gives the remedy.
  PerfEvents(const Request& request, pid_t pid);

  /// It starts paused. All but samples is recorded even then, since later states depend on it.
  void set_paused(bool is_paused);

  /// Returns early if a ring is filling up, or if `interruption` can be read.
  void wait(Nanos timeout, const File& interruption);

  /// Empties the rings. The records of each are in order.
  void drain(std::vector<KernelRecord>& out);

  bool samples_kernel() const { return samples_kernel_; }
  /// How much of a stack each sample holds.
  uint32_t stack_size() const;
  bool lacks_memory() const { return stack_size() < kWantedStackSize; }

 private:
  static constexpr uint32_t kWantedStackSize = 32 << 10;

  struct Unmap {
    size_t size;
    void operator()(perf_event_mmap_page* page) const;
  };
  struct Ring {
    uint32_t cpu;
    /// Forks, execs, exits, names, mappings and switches.
    File tracker;

    /// Open only if samples are taken.
    File sampler;
    std::unique_ptr<perf_event_mmap_page, Unmap> page;
    /// The losses that the ring's own records have told of, and those that were passed on.
    uint64_t lost_by_records = 0;
    uint64_t lost_reported = 0;
  };

  perf_event_attr sampler_attributes() const;

  /// False if there is not enough memory for rings of the present size.
  bool open_rings(const std::vector<uint32_t>& cpus);
  void drain_ring(Ring& ring, std::vector<KernelRecord>& out);
  uint64_t count_losses(const Ring& ring) const;

  const Request& request_;
  pid_t pid_;
  bool is_paused_ = true;
  bool samples_kernel_ = request_.takes_samples;
  bool has_loss_counters_ = true;
  size_t ring_size_ = 0;
  std::vector<Ring> rings_;
  std::vector<pollfd> watched_;
  /// For a record that lies across the end of its ring.
  std::string joined_;
};

}  // namespace gpuprof::record::sampling
