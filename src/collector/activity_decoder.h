#pragma once

#include <unordered_map>
#include <unordered_set>

#include "collector/cuda_calls.h"

namespace gpuprof::collector {

/// Turns CUPTI's activity records into the spool's. For one thread at a time.
class ActivityDecoder {
 public:
  ActivityDecoder(const CuptiLibrary& cupti, Process& process);

  /// `clock_offset` is added to CUPTI's times to put them on the spool's clock.
  void decode_buffer(uint8_t* buffer, size_t size, int64_t clock_offset);

  const CallTable& runtime_calls() const { return runtime_calls_; }
  const CallTable& driver_calls() const { return driver_calls_; }

 private:
  struct KernelName {
    std::string_view text;
    uint32_t id = 0;
  };

  void decode(const CUpti_Activity& record);
  void add_call(const CUpti_Activity& record);
  void add_kernel(const CUpti_Activity& record);
  void add_copy(const CUpti_Activity& record);
  void add_peer_copy(const CUpti_Activity& record);
  void add_memset(const CUpti_Activity& record);
  void add_graph(const CUpti_Activity& record);
  void add_sync(const CUpti_Activity& record);
  void add_allocation(const CUpti_Activity& record);
  void add_unified_memory(const CUpti_Activity& record);
  void define_device(const CUpti_Activity& record);

  /// Fills the fields that all GPU work has. False if the record has no usable times.
  template <class Activity>
  bool read_common(const Activity& activity, spool::GpuRecord& gpu);
  bool read_times(uint64_t start, uint64_t end, spool::Timestamp& start_out,
                  spool::Timestamp& end_out);
  uint64_t widen(uint32_t correlation);
  uint32_t kernel_name(const char* name);

  const CuptiLibrary& cupti_;
  Process& process_;
  spool::StreamWriter stream_;
  CallTable runtime_calls_;
  CallTable driver_calls_;
  std::unordered_map<std::string, uint32_t> kernel_names_;
  std::unordered_map<const char*, KernelName> names_by_address_;
  std::unordered_set<int32_t> named_threads_;
  int32_t last_tid_ = 0;
  uint64_t latest_correlation_ = 0;
  int64_t clock_offset_ = 0;
  spool::Timestamp earliest_;
  spool::Timestamp latest_ = 0;
};

}  // namespace gpuprof::collector
