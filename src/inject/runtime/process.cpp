#include "inject/runtime/process.h"

#include <pthread.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>
#include <functional>

#include "inject/runtime/pytorch_detection.h"
#include "inject/runtime/rank_variables.h"
#include "inject/spool/process_status.h"

namespace gpuprof::collector {
namespace {

struct Session {
  spool::Spool spool;
  std::string name;
  /// That by which it was opened.
  std::string path;
  /// This process or, until it registers, the nearest ancestor that did.
  Process* latest = nullptr;
};

Session* session = nullptr;
thread_local int lock_depth = 0;
thread_local uint64_t mask_before_lock = 0;

/// A mutex could not be reset by wiping its page.
void acquire(std::atomic<bool>& lock) {
  for (int attempt = 0; lock.exchange(true, std::memory_order_acquire); ++attempt) {
    constexpr int kYields = 100;
    constexpr int64_t kPause = 50'000;
    attempt < kYields ? static_cast<void>(sched_yield()) : spool::sleep_for(kPause);
  }
}

void lock_names() {
  if (lock_depth > 0) return static_cast<void>(++lock_depth);
  mask_before_lock = spool::block_signals();
  lock_depth = 1;
  acquire(attachment.per_fork->is_locked);
}

void unlock_names() {
  if (--lock_depth > 0) return;
  attachment.per_fork->is_locked.store(false, std::memory_order_release);
  spool::restore_signals(mask_before_lock);
}

int64_t rank_from_environment() {
  for (const char* name : kRankVariables) {
    const char* value = std::getenv(name);
    if (value != nullptr && *value >= '0' && *value <= '9') return std::strtoll(value, nullptr, 10);
  }
  return -1;
}

/// The kernel gives each program random bytes. They guard its stack, so only a hash leaves it.
uint32_t own_image() {
  constexpr size_t kRandomBytes = 16;
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const auto* bytes = reinterpret_cast<const char*>(getauxval(AT_RANDOM));
  return bytes != nullptr ? std::hash<std::string_view>()({bytes, kRandomBytes})
                          : spool::read_clock();
}

spool::ProcessIdentity own_identity(uint32_t parent_serial) {
  spool::ProcessIdentity identity{
      .parent_serial = parent_serial,
      .pid = getpid(),
      .parent_pid = getppid(),
      .start_ticks = spool::process_status(0).value_or(spool::ProcessStatus{}).start_ticks,
      .pid_namespace = spool::own_namespace(spool::Namespace::kPid),
      .image = own_image(),
      .started_at = spool::read_clock(),
      .rank = rank_from_environment()};
  std::string_view(program_invocation_short_name)
      .copy(identity.name.data(), identity.name.size() - 1);
  return identity;
}

/// A fork can enter a time namespace, so it is done again after each.
void adopt_session_clock() {
  const uint64_t theirs = settings().time_namespace;
  if (theirs == 0) return;
  const int64_t offset = spool::wall_clock_lead() - attachment.header->wall_clock_lead;
  // In gpuprof's own namespace, a difference only means that the wall clock was just set.
  spool::monotonic_offset =
      offset != 0 && spool::own_namespace(spool::Namespace::kTime) != theirs ? offset : 0;
}

void on_process_exit() {
  if (Process* process = attachment.per_fork->process)
    process->slot().exited_at = spool::read_clock();
}

/// The spool's own path, or else gpuprof's descriptor of it. That is taken only if it leads to the
/// same file, since the pid may have been reused.
std::string reachable_path(const std::string& name) {
  const char* descriptor = secure_getenv(spool::kDescriptorVariable);
  if (descriptor == nullptr || access(name.c_str(), F_OK) == 0) return name;
  std::string target(name.size(), '\0');
  return readlink(descriptor, target.data(), target.size()) > 0 && target == name ? descriptor
                                                                                  : name;
}

void open_session() {
  const char* name = secure_getenv(spool::kPathVariable);
  if (name == nullptr) return;
  const std::string path = reachable_path(name);
  const spool::Spool spool = spool::map_spool(path.c_str());
  if (!spool.is_mapped()) return;
  spool.header().has_attached = 1;
  if (is_static_program())
    return spool.header().count(spool::kStaticPrograms, program_invocation_short_name);
  void* page =
      mmap(nullptr, sizeof(PerFork), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED)
    return spool.header().count(spool::kProgramsWithoutAddressSpace, program_invocation_short_name);
  // The wipe covers _Fork() and clone(), which run no handlers; the handler covers old kernels.
  madvise(page, sizeof(PerFork), MADV_WIPEONFORK);
  spool::use_kernel_clock();
  session = new Session{spool, name, path};
  attachment = {&spool.header(), static_cast<PerFork*>(page), session->name.c_str()};
  attachment.per_fork->is_claimed = true;
  adopt_session_clock();
  pthread_atfork(lock_names, unlock_names, [] {
    attachment.per_fork->process = nullptr;
    attachment.per_fork->is_registering = false;
    attachment.per_fork->is_claimed = true;
    const spool::ErrnoAndCancelGuard guard;
    adopt_session_clock();
    unlock_names();
  });
  std::atexit(on_process_exit);
  look_for_pytorch_at_exit();
}

}  // namespace

bool attach() {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] { shielded(open_session); });
  return attachment.header != nullptr;
}

NamesLock::NamesLock() { lock_names(); }
NamesLock::~NamesLock() { unlock_names(); }

int32_t current_tid() { return static_cast<int32_t>(syscall(SYS_gettid)); }

Process* register_process() noexcept {
  PerFork& shared = *attachment.per_fork;
  if (Process* known = shared.process) return known;
  spool::run_slow_path([&shared] {
    acquire(shared.is_registering);
    shared.is_claimed = true;
    // Not from malloc, which may be the caller.
    void* memory = shared.process != nullptr
                       ? MAP_FAILED
                       : mmap(nullptr, sizeof(Process) + session->spool.chunk_count(),
                              PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory != MAP_FAILED) {
      adopt_session_clock();
      const uint32_t parent =
          session->latest != nullptr ? session->latest->slot().identity.serial : 0;
      auto* flags = reinterpret_cast<std::atomic<bool>*>(static_cast<Process*>(memory) + 1);
      shared.process = session->latest =
          new (memory) Process(session->spool, session->path.c_str(), parent, flags);
    }
    shared.is_registering = false;
  });
  return shared.process;
}

Process& current_process() {
  Process* process = register_process();
  if (process == nullptr) throw std::bad_alloc();
  process->look_for_late_rank();
  return *process;
}

Process::Process(const spool::Spool& spool, const char* path, uint32_t parent_serial,
                 std::atomic<bool>* is_paged_in)
    : producer_(spool, path, own_identity(parent_serial), is_paged_in) {}

void Process::look_for_late_rank() {
  if (has_looked_for_rank_.load(std::memory_order_relaxed) || has_looked_for_rank_.exchange(true))
    return;
  if (const int64_t rank = rank_from_environment(); rank >= 0 && rank != slot().identity.rank)
    define_name(spool::RecordType::kLateRank, rank, "");
}

std::string_view Process::bounded(std::string_view text) {
  if (text.size() > spool::kMaxStringSize) slot().count(spool::kCutStrings);
  return text.substr(0, spool::kMaxStringSize);
}

void Process::define_name(spool::RecordType type, uint32_t id, std::string_view text,
                          uint32_t scope) {
  define(type, spool::NameRecord{{}, id, scope, 0}, bounded(text));
}

uint32_t Process::define_string(spool::RecordType type, std::string_view text) {
  const uint32_t id =
      producer_.header().last_string.fetch_add(type == spool::RecordType::kKernelName ? 3 : 1) + 1;
  define_name(type, id, text);
  return id;
}

void Process::define_thread_name(int32_t tid) {
  std::array<char, 32> name{};
  if (!spool::read_small_file(("/proc/self/task/" + std::to_string(tid) + "/comm").c_str(),
                              name.data(), name.size()))
    return;
  if (is_worth_naming(tid, name.data()))
    define_name(spool::RecordType::kOsThreadName, tid, name.data());
}

// Most threads just inherit the program's name, which is not worth a record each.
bool Process::is_worth_naming(int32_t tid, std::string_view name) {
  const spool::ProcessIdentity& identity = slot().identity;
  return tid == identity.pid || !std::string_view(identity.name.data()).starts_with(name);
}

void Process::note(spool::NoteRecord::Level level, std::string_view code,
                   std::string_view message) {
  define(spool::RecordType::kNote, spool::NoteRecord{{}, level},
         std::string(code).append(1, ' ').append(message));
}

}  // namespace gpuprof::collector
