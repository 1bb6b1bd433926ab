#pragma once

#include <string>
#include <vector>

#include "base/bytes.h"
#include "storage/sqlite/page_writer.h"
#include "storage/trace_file/rows.h"

namespace gpuprof::storage {

/// Streams rows into a new trace file, in constant memory. Text that is not UTF-8 is repaired,
/// because nsys and Python stop at it.
class TraceWriter {
 public:
  explicit TraceWriter(const File& file);
  TraceWriter(const TraceWriter&) = delete;
  TraceWriter& operator=(const TraceWriter&) = delete;

  void add(const NvtxRow& row);
  /// The same for a whole push/pop range that has only a name, which most are, in half the time.
  void add_plain_range(Interval time, GlobalId thread, uint32_t domain, std::string_view text);
  void add(const CallRow& row);
  void add(const LibraryCallRow& row);
  void add(const MpiRankRow& row);
  void add(const KernelRow& row);
  void add(const CopyRow& row);
  void add(const MemsetRow& row);
  void add(const GraphRow& row);
  void add(const SyncRow& row);
  void add(const CounterRow& row);

  void add(const CpuSampleRow& row);
  void add(const SwitchRow& row);
  /// Stores a stack for CallRow::callchain. Any number of calls may share it.
  CallchainId add_callchain(std::span<const FrameRow> frames);

  void add(const MemoryRow& row);
  void add(const PageFaultRow& row);
  void add(const MetricNameRow& row);
  void add(const MetricRow& row);
  void add(const ProcessRow& row);
  void add(const ThreadRow& row);
  void add(const GpuInfoRow& row);
  void add(const DeviceRow& row);
  void add(const ContextRow& row);
  void add(const StreamRow& row);
  void add(const StreamNameRow& row);

  /// Only now does the file become a database. `kept` can leave strings out.
  void finish(const StringPool& strings, const Recording& recording,
              const std::vector<bool>* kept = nullptr);

  /// The rows added so far whose structured payload lacks something.
  uint64_t partial_payloads() const { return partial_payloads_; }

  /// After save(), another process can restore() on the same file and go on from that point.
  void save(ByteWriter& out);
  void restore(ByteReader& in);

 private:
  TableAppender& table(std::string_view name);
  void write_recording(const Recording& recording);
  void write_enums();

  PageWriter pages_;
  std::vector<TableAppender> tables_;
  TableAppender& nvtx_;
  TableAppender& partial_ranges_;
  TableAppender& calls_;
  TableAppender& os_calls_;
  TableAppender& kernels_;
  TableAppender& copies_;
  TableAppender& memsets_;
  TableAppender& graphs_;
  TableAppender& syncs_;
  TableAppender& counters_;
  TableAppender& memory_ = table("CUDA_GPU_MEMORY_USAGE_EVENTS");
  TableAppender& cpu_faults_ = table("CUDA_UM_CPU_PAGE_FAULT_EVENTS");
  TableAppender& gpu_faults_ = table("CUDA_UM_GPU_PAGE_FAULT_EVENTS");
  TableAppender& metrics_ = table("GPU_METRICS");
  /// By LibraryCallKind.
  std::vector<TableAppender*> library_tables_;
  TableAppender& cpu_samples_ = table("COMPOSITE_EVENTS");
  TableAppender& sample_frames_ = table("SAMPLING_CALLCHAINS");
  TableAppender& call_frames_ = table("CUDA_CALLCHAINS");
  TableAppender& switches_ = table("SCHED_EVENTS");
  uint64_t partial_payloads_ = 0;
};

std::string_view severity_name(Severity severity);

}  // namespace gpuprof::storage
