#pragma once

// The spool is one file that gpuprof and every traced process map:
//
//   Header | ProcessSlot x kMaxProcesses | ChunkInfo x chunk_count | CallInProgress... | chunks
//
// Any process can die at any instruction, so there are no locks in it. A writer owns what it
// claimed, and the reader takes back what the dead leave behind.

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "events/cuda_calls.h"
#include "events/library_call.h"
#include "inject/spool/clock.h"

namespace gpuprof::spool {

inline constexpr const char* kPathVariable = "GPUPROF_SPOOL";
/// gpuprof's descriptor of it, under /proc, for when that path is removed or hidden by a mount.
inline constexpr const char* kDescriptorVariable = "GPUPROF_SPOOL_DESCRIPTOR";
inline constexpr const char* kNvtxVariable = "NVTX_INJECTION64_PATH";
inline constexpr const char* kCudaVariable = "CUDA_INJECTION64_PATH";

inline constexpr size_t kChunkSize = size_t{64} << 10;
inline constexpr size_t kMaxProcesses = 2048;
inline constexpr size_t kCacheLine = 64;

static_assert(std::atomic<uint64_t>::is_always_lock_free);

inline constexpr size_t kMostKinds = 128;
enum class KindSwitch : uint8_t { kDefault, kOff, kOn };

enum class Trigger : uint8_t { kNone, kProfilerApi, kNvtx, kFrame };
enum class DomainFilter : uint8_t { kNone, kInclude, kExclude };

/// How long a call of each group must take to have its stack recorded. Negative for never.
using CallThresholds = std::array<int64_t, kCallGroupCount>;
inline constexpr CallThresholds kNoCallThresholds = {-1, -1, -1, -1};

struct PythonSettings {
  bool is_sampled = false;
  bool traces_gil = false;
  /// Those of the calls that Settings::backtrace_thresholds picks.
  bool has_cuda_backtraces = false;
  /// Negative for no backtraces of OS calls.
  int64_t os_threshold = -1;
  /// A shorter hold of the GIL is left out.
  int64_t gil_threshold = 0;

  bool is_wanted() const {
    return is_sampled || traces_gil || has_cuda_backtraces || os_threshold >= 0;
  }
};

enum class VulkanWorkloads : uint8_t { kNone, kBatch, kIndividual };

struct GraphicsSettings {
  VulkanWorkloads vulkan_workloads = VulkanWorkloads::kIndividual;
  bool has_vulkan_labels = false;
  bool has_opengl_workloads = true;
  bool has_opengl_groups = false;
  /// The frame that opens the capture window, and how many it holds. Zero for no such rule.
  uint32_t first_frame = 0;
  uint32_t frame_count = 0;
};

/// Fixed before the target starts. Strings end in NUL.
struct Settings {
  /// Whether the target is given kNvtxVariable and kCudaVariable.
  bool injects_nvtx = false;
  bool injects_cuda = false;
  bool trace_cuda = false;
  bool trace_all_calls = false;
  bool trace_whole_graphs = false;
  /// By the kinds' numbers, for those that have a flag.
  std::array<KindSwitch, kMostKinds> kinds{};
  bool trace_os_calls = false;
  /// Keep time between windows too, for the flight recorder.
  bool always_timed = false;
  /// For BurstClock.
  bool has_steady_ticks = false;
  Trigger trigger = Trigger::kNone;
  bool trigger_closes_window = true;
  bool trigger_in_any_domain = false;
  DomainFilter domain_filter = DomainFilter::kNone;
  /// How many windows the trigger may open.
  uint32_t trigger_limit = 0;
  int64_t flush_interval = 0;
  int64_t os_call_threshold = 0;
  /// gpuprof's own.
  uint64_t pid_namespace = 0;
  uint64_t time_namespace = 0;
  CallThresholds backtrace_thresholds = kNoCallThresholds;
  /// False if those are only for Python's stacks.
  bool copies_call_stacks = false;
  PythonSettings python;
  GraphicsSettings graphics;
  std::array<char, 1024> trigger_name{};
  std::array<char, 256> trigger_domain{};
  /// Names, each between two newlines.
  std::array<char, 2048> filtered_domains{};
};

/// The moments at which capture windows opened (even numbers) and closed (odd).
struct WindowEdges {
  static constexpr uint32_t kCapacity = 512;
  std::atomic<uint32_t> claimed;
  std::atomic<uint32_t> published;
  /// The reader no longer needs those before this one.
  std::atomic<uint32_t> consumed;
  std::atomic<uint32_t> missed;
  /// The serial of the process whose range holds the window open, or zero.
  std::atomic<uint32_t> opener;
  /// The session is ending, so the trigger opens no more.
  std::atomic<uint32_t> is_disarmed;
  std::array<std::atomic<Timestamp>, kCapacity> times;
};

/// What is lost where no process's slot can take the count. record/drain/losses.cpp has their
/// texts.
enum SessionTally : uint8_t {
  kEventsWithoutSlot,
  kEventsWithoutMemory,
  kProgramsWithoutAddressSpace,
  kStaticPrograms,
  kUnfollowedPrograms,
  kClearedEnvironments,
  kSessionTallyCount,
};

struct SessionCount {
  std::atomic<uint64_t> count;
  /// The name of the first program counted, padded with NULs.
  std::array<std::atomic<char>, 40> example;
};

struct Header {
  uint64_t magic;
  uint32_t chunk_count;
  /// No event can be earlier.
  Timestamp created_at;
  Settings settings;
  /// The folder that `gpuprof recover` starts from.
  std::array<char, 4096> owner_folder;

  /// Zero while recording. Otherwise events take this as their time and skip the clock, which
  /// still lets the reader clip ranges that span a window's edge.
  alignas(kCacheLine) std::atomic<Timestamp> paused_at;

  /// When the reader last did any work.
  alignas(kCacheLine) std::atomic<Timestamp> heartbeat;
  /// Rises whenever the reader frees something.
  std::atomic<uint32_t> releases;
  /// Rises whenever it has looked for dead processes, and freed their slots.
  std::atomic<uint32_t> death_checks;
  /// One more than `releases` when a wait last showed that the living hold all the room, or zero.
  std::atomic<int64_t> exhausted_at;
  /// gpuprof's wall_clock_lead(), which changes when the wall clock is set.
  std::atomic<int64_t> wall_clock_lead;
  /// Nobody will read any more.
  std::atomic<uint32_t> is_closed;
  /// Rises to ask every process for CUPTI's buffered records. A futex.
  std::atomic<uint32_t> flush_requests;

  // Ids are unique across processes, so a forked child can go on using its parent's handles.
  alignas(kCacheLine) std::atomic<uint32_t> last_process;
  std::atomic<uint32_t> last_domain;
  /// The first ids, from 1, are those of the names in kOsCalls.
  std::atomic<uint32_t> last_string;
  /// No slot, chunk or CallInProgress at or past these has been used.
  std::atomic<uint32_t> slot_limit;
  std::atomic<uint32_t> chunk_limit;
  std::atomic<uint32_t> call_limit;
  /// Any process has loaded the collector and reached the spool.
  std::atomic<uint32_t> has_attached;
  std::array<SessionCount, kSessionTallyCount> tallies;
  /// Processes that loaded PyTorch with the hooks of --pytorch, and without them.
  std::atomic<uint32_t> hooked_pytorch;
  std::atomic<uint32_t> unhooked_pytorch;
  /// That of the first with hooks.
  std::array<char, 64> pytorch_version;

  alignas(kCacheLine) WindowEdges edges;

  void count(SessionTally tally) { ++tallies[tally].count; }
  void count(SessionTally tally, std::string_view program);
};

/// What one process lost or had repaired. record/drain/losses.cpp has their texts.
enum Tally : uint8_t {
  kDroppedEvents,
  kDroppedForFullDisk,
  kOversizedEvents,
  kWaits,
  kWaitNanoseconds,
  kSurplusPops,
  kCutStrings,
  kCuptiDropped,
  kCuptiUnfinished,
  kCuptiOffClock,
  kCuptiUnreadable,
  kInterruptingCalls,
  kInterruptingEvents,
  kUnwatchedThreads,
  kUnlistedPythonThreads,
  kUnreadPythonBacktraces,
  kUnfollowedTransfers,
  kUnpairedOpenAccEvents,
  kPendingGpuTimes,
  kUntimedWorkloads,
  kUntimedLabels,
  kTallyCount,
};

/// What does not change in the life of a process image.
struct ProcessIdentity {
  /// Counts from 1. Unlike a pid, it never repeats.
  uint32_t serial = 0;
  /// The process that it was forked from, or zero.
  uint32_t parent_serial = 0;
  int32_t pid = 0;
  int32_t parent_pid = 0;
  /// With the pid, names a process to the kernel for good.
  uint64_t start_ticks = 0;
  uint64_t pid_namespace = 0;
  /// Changes at exec.
  uint32_t image = 0;
  /// See take_life_lock().
  uint32_t has_life_lock = 0;
  Timestamp started_at = 0;
  int64_t rank = -1;
  std::array<char, 32> name{};
};

struct alignas(kCacheLine) ProcessSlot {
  enum State : uint32_t { kFree, kClaimed, kLive };
  std::atomic<uint32_t> state;
  std::atomic<uint32_t> uses_cupti;
  /// The last of Header::flush_requests that it has served.
  std::atomic<uint32_t> flushes_served;
  ProcessIdentity identity;
  /// Set by exit(). A process that ends without it was cut off.
  std::atomic<Timestamp> exited_at;
  std::array<std::atomic<uint64_t>, kTallyCount> tallies;

  void count(Tally tally, uint64_t amount = 1) {
    tallies[tally].fetch_add(amount, std::memory_order_relaxed);
  }
};

/// Names and other facts that events refer to. The reader takes these first.
inline constexpr uint32_t kDefinitionStream = 0;

/// A stream is a chain of chunks that one thread at a time appends to.
struct alignas(kCacheLine) ChunkInfo {
  /// No more will be written to this chunk.
  static constexpr uint32_t kSealed = 1U << 31;
  /// Nor to its stream.
  static constexpr uint32_t kLast = 1U << 30;
  static constexpr uint32_t kSizeMask = kLast - 1;

  /// The serial of the process, or zero if the chunk is free.
  std::atomic<uint32_t> owner;
  /// The bytes of complete records, and the flags above. Storing it publishes them, and the
  /// fields below.
  std::atomic<uint32_t> progress;
  uint32_t stream;
  uint32_t sequence;
  int32_t tid;
};

enum class CallSource : uint8_t { kOs, kLibrary, kRuntime, kDriver, kUcx };

/// The OS, MPI, UCX or CUDA call that a thread is in. The reader records it from here if it never
/// returns.
struct alignas(kCacheLine) CallInProgress {
  /// The serial of the process, or zero if this is free.
  std::atomic<uint32_t> owner;
  std::atomic<int32_t> tid;
  std::atomic<CallSource> source;
  std::atomic<LibraryCallKind> library_kind;
  /// As the call's record would have it.
  std::atomic<uint32_t> name;
  std::atomic<uint64_t> correlation;
  /// Zero between calls. Storing it publishes the fields above.
  std::atomic<Timestamp> start;
};

static_assert(sizeof(ProcessSlot) == 320 && sizeof(ChunkInfo) == 64 &&
              sizeof(CallInProgress) == 64 && sizeof(Header) % kCacheLine == 0);

/// Where the parts of a mapped spool are.
class Spool {
 public:
  Spool() = default;
  Spool(void* base, uint32_t chunk_count)
      : base_(static_cast<char*>(base)), chunk_count_(chunk_count) {}

  static size_t chunk_offset(uint32_t chunk_count, uint32_t chunk) {
    const size_t tables =
        call_table_offset(chunk_count) + call_capacity(chunk_count) * sizeof(CallInProgress);
    return ((tables + kChunkSize - 1) / kChunkSize + chunk) * kChunkSize;
  }
  static size_t file_size(uint32_t chunk_count) { return chunk_offset(chunk_count, chunk_count); }

  bool is_mapped() const { return base_ != nullptr; }
  uint32_t chunk_count() const { return chunk_count_; }
  Header& header() const { return *reinterpret_cast<Header*>(base_); }
  ProcessSlot& slot(uint32_t index) const {
    return reinterpret_cast<ProcessSlot*>(base_ + sizeof(Header))[index];
  }
  ChunkInfo& info(uint32_t chunk) const {
    return reinterpret_cast<ChunkInfo*>(base_ + kChunkTableOffset)[chunk];
  }
  uint32_t call_capacity() const { return call_capacity(chunk_count_); }
  CallInProgress& call(uint32_t index) const {
    return reinterpret_cast<CallInProgress*>(base_ + call_table_offset(chunk_count_))[index];
  }
  char* data(uint32_t chunk) const { return base_ + chunk_offset(chunk_count_, chunk); }

 private:
  static constexpr size_t kChunkTableOffset = sizeof(Header) + kMaxProcesses * sizeof(ProcessSlot);

  static size_t call_table_offset(uint32_t chunk_count) {
    return kChunkTableOffset + chunk_count * sizeof(ChunkInfo);
  }
  static uint32_t call_capacity(uint32_t chunk_count) { return std::max(chunk_count, 1024U); }

  char* base_ = nullptr;
  uint32_t chunk_count_ = 0;
};

/// Maps an existing spool for good. The result is not mapped if the file is no spool of this
/// version. No descriptor is kept, so the target may close them all.
Spool map_spool(const char* path);

/// Opens or closes a capture window for all processes. False if it was in that state already.
bool switch_window(Header& header, bool open);

/// Asks every process to hand over CUPTI's buffered records. Returns the request's number.
uint32_t request_flush(Header& header);
void wake_flushers(Header& header);

/// Returns early if a request after `served` comes.
void wait_for_flush_request(Header& header, uint32_t served, int64_t timeout);

}  // namespace gpuprof::spool
