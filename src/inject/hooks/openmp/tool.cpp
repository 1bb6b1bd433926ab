// An OMPT tool, which the OpenMP runtime calls back.

#include <omp-tools.h>

#include <cstdlib>
#include <cstring>
#include <new>
#include <utility>

#include "inject/runtime/hook_api.h"
#include "inject/runtime/mapped_files.h"

namespace gpuprof::hooks {
namespace {

using namespace collector;
using spool::Timestamp;

/// A lock that was had sooner was free.
constexpr Timestamp kShortestLockWait = 1000;

struct Span {
  Timestamp start;
  Timestamp end;
};

struct TeamMember;

/// Lives, with its team, until it has ended and all its threads have said that they left it.
struct Region {
  uint64_t number;
  Timestamp start;
  std::atomic<Timestamp> end = 0;
  std::atomic<TeamMember*> team = nullptr;
  std::atomic<int> users = 1;
};

/// A thread's part in a region. The runtime tells a worker that a region is over only when it wakes
/// it for the next one, so the thread that ends the region records what the others have left open.
struct TeamMember {
  Region* region;
  TeamMember* outer;
  int32_t tid;
  /// Of the task, and of the implicit barrier that it waits in. Whoever zeroes one records it.
  std::atomic<Timestamp> start;
  std::atomic<Timestamp> barrier_start = 0;
  TeamMember* next_of_region = nullptr;
  /// Of the tasks within this one, those that are not tracked for lack of memory.
  int untracked = 0;
};

constinit LibraryName implicit_task{"Implicit Task"};
constinit LibraryName implicit_barrier{"Implicit Barrier"};
constinit std::atomic<uint64_t> last_region = 0;
constinit std::atomic<bool> has_met_ompt = false;
[[gnu::tls_model("initial-exec")]] thread_local constinit TeamMember* innermost = nullptr;
[[gnu::tls_model("initial-exec")]] thread_local constinit Timestamp lock_wanted_at = 0;

template <class T, class... Members>
T* make(Members... members) {
  void* memory = std::malloc(sizeof(T));
  if (memory == nullptr) gpuprof_count_lack_of_memory();
  return memory != nullptr ? new (memory) T{members...} : nullptr;
}

void release(Region* region) {
  if (--region->users > 0) return;
  for (TeamMember* member = region->team; member != nullptr;)
    std::free(std::exchange(member, member->next_of_region));
  std::free(region);
}

/// Nothing, if it has no start.
void record(LibraryName& name, LibraryCallKind kind, Span time, const Region* region,
            int32_t tid = 0) {
  if (time.start == 0) return;
  // A worker that was looking for tasks leaves by itself, a moment after the region's end.
  if (const Timestamp end = region != nullptr ? region->end.load() : 0; end != 0)
    time.end = std::max(time.start, end);
  const collector::LibraryCall call{
      kind, time.start, time.end, {.group = region != nullptr ? region->number : 0}, tid};
  gpuprof_record_library_call(&name, &call);
}

void end_barrier(TeamMember& member, Timestamp end) {
  record(implicit_barrier, LibraryCallKind::kOpenMpSyncWait,
         {member.barrier_start.exchange(0), end}, member.region, member.tid);
}

void end_task(TeamMember& member, Timestamp end) {
  record(implicit_task, LibraryCallKind::kOpenMpTask, {member.start.exchange(0), end},
         member.region, member.tid);
}

void on_parallel_begin(ompt_data_t* /*task*/, const ompt_frame_t* /*frame*/,
                       ompt_data_t* parallel) {
  parallel->ptr = make<Region>(++last_region, gpuprof_now());
}

void on_parallel_end(ompt_data_t* parallel) {
  static constinit LibraryName name{"Parallel Region"};
  auto* region = static_cast<Region*>(parallel->ptr);
  if (region == nullptr) return;
  const Timestamp end = region->end = gpuprof_now();
  for (TeamMember* member = region->team; member != nullptr; member = member->next_of_region) {
    end_barrier(*member, end);
    end_task(*member, end);
  }
  record(name, LibraryCallKind::kOpenMpParallel, {region->start, end}, region);
  release(region);
}

/// Null outside any region, and in a task that is not tracked.
TeamMember* own_member() {
  return innermost != nullptr && innermost->untracked == 0 ? innermost : nullptr;
}

void join_team(Region* region) {
  const bool is_trackable = region != nullptr && own_member() == innermost;
  if (TeamMember* inner =
          is_trackable ? make<TeamMember>(region, innermost, gpuprof_thread_id(), gpuprof_now())
                       : nullptr) {
    ++region->users;
    // The list is read only once every thread has reached the region's last barrier.
    inner->next_of_region = region->team.exchange(inner);
    innermost = inner;
  } else if (innermost != nullptr) {
    ++innermost->untracked;
  }
}

void leave_team() {
  if (innermost == nullptr || innermost->untracked-- > 0) return;
  end_task(*innermost, gpuprof_now());
  release(std::exchange(innermost, innermost->outer)->region);
}

void on_implicit_task(ompt_scope_endpoint_t endpoint, ompt_data_t* parallel, ompt_data_t* /*task*/,
                      unsigned /*threads*/, unsigned /*index*/, int flags) {
  if ((flags & ompt_task_initial) != 0) return;
  endpoint == ompt_scope_begin ? join_team(static_cast<Region*>(parallel->ptr)) : leave_team();
}

LibraryName& name_of_sync(ompt_sync_region_t kind) {
  static constinit std::array<LibraryName, 4> names{
      {{"Barrier"}, {"Explicit Barrier"}, {"Taskwait"}, {"Taskgroup"}}};
  switch (kind) {
    case ompt_sync_region_barrier_implicit:
    case ompt_sync_region_barrier_implicit_workshare:
    case ompt_sync_region_barrier_implicit_parallel: return implicit_barrier;
    case ompt_sync_region_barrier_explicit: return names[1];
    case ompt_sync_region_taskwait: return names[2];
    case ompt_sync_region_taskgroup: return names[3];
    default: return names[0];
  }
}

void on_sync_wait(ompt_sync_region_t kind, ompt_scope_endpoint_t endpoint,
                  ompt_data_t* /*parallel*/, ompt_data_t* task) {
  LibraryName& name = name_of_sync(kind);
  const Timestamp now = gpuprof_now();
  if (TeamMember* member = own_member(); member != nullptr && &name == &implicit_barrier) {
    endpoint == ompt_scope_begin ? member->barrier_start.store(now) : end_barrier(*member, now);
  } else if (task != nullptr && endpoint == ompt_scope_begin) {
    task->value = now;
  } else if (task != nullptr) {
    record(name, LibraryCallKind::kOpenMpSyncWait,
           {static_cast<Timestamp>(std::exchange(task->value, 0)), now},
           innermost != nullptr ? innermost->region : nullptr);
  }
}

LibraryName& name_of_mutex(ompt_mutex_t kind) {
  static constinit std::array<LibraryName, 4> names{{{"Waiting for Lock"},
                                                     {"Waiting for Critical Section"},
                                                     {"Waiting for Atomic"},
                                                     {"Waiting for Ordered Section"}}};
  switch (kind) {
    case ompt_mutex_critical: return names[1];
    case ompt_mutex_atomic: return names[2];
    case ompt_mutex_ordered: return names[3];
    default: return names[0];
  }
}

void on_mutex_acquire() { lock_wanted_at = gpuprof_now(); }

void on_mutex_acquired(ompt_mutex_t kind) {
  const Timestamp start = std::exchange(lock_wanted_at, 0);
  if (const Timestamp now = gpuprof_now(); now - start >= kShortestLockWait)
    record(name_of_mutex(kind), LibraryCallKind::kOpenMpMutexWait, {start, now}, nullptr);
}

int initialize(ompt_function_lookup_t look_up, int /*device*/, ompt_data_t* /*data*/) {
  auto* set_callback = reinterpret_cast<ompt_set_callback_t>(look_up("ompt_set_callback"));
  if (set_callback == nullptr) return 0;
  // Each declares only the leading arguments that it uses.
  const auto set = [set_callback](ompt_callbacks_t which, auto* function) {
    set_callback(which, reinterpret_cast<ompt_callback_t>(function));
  };
  set(ompt_callback_parallel_begin, on_parallel_begin);
  set(ompt_callback_parallel_end, on_parallel_end);
  set(ompt_callback_implicit_task, on_implicit_task);
  set(ompt_callback_sync_region_wait, on_sync_wait);
  set(ompt_callback_mutex_acquire, on_mutex_acquire);
  set(ompt_callback_mutex_acquired, on_mutex_acquired);
  return 1;
}

// At the end, since Python loads its libraries late.
[[gnu::destructor]] void warn_of_libgomp() {
  if (has_met_ompt || !collector::has_mapped_file("/libgomp") || !gpuprof_attach()) return;
  gpuprof_warn("no-ompt",
               "uses GCC's libgomp, which -t openmp cannot trace; LLVM's runtime can stand in for "
               "it with -e LD_PRELOAD=libomp.so.5");
}

}  // namespace

/// The runtime looks for this when it starts.
extern "C" [[gnu::visibility("default")]] ompt_start_tool_result_t* ompt_start_tool(
    unsigned /*version*/, const char* /*runtime*/) {
  static constinit ompt_start_tool_result_t tool{initialize, [](ompt_data_t* /*data*/) {}, {}};
  has_met_ompt = true;
  if (!gpuprof_attach()) return nullptr;
  if (const char* other = std::getenv("OMP_TOOL_LIBRARIES"); other != nullptr && *other != '\0') {
    gpuprof_warn("no-ompt",
                 "OpenMP takes only one tool; unset OMP_TOOL_LIBRARIES to use -t openmp");
    return nullptr;
  }
  return &tool;
}

}  // namespace gpuprof::hooks
