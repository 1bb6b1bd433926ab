#include "record/sampling/perf_events.h"

#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <bit>

#include "base/bytes.h"
#include "base/text/text.h"
#include "inject/spool/clock.h"

namespace gpuprof::record::sampling {
namespace {

/// What perf_event_mlock_kb allows each CPU by default.
constexpr size_t kUsualRingSize = 512 << 10;
constexpr size_t kLargestRingSize = 4 << 20;
constexpr size_t kSmallestRingSize = 16 << 10;
constexpr size_t kWantedMemory = 64 << 20;
/// PERF_FORMAT_LOST, from Linux 6.0.
constexpr uint64_t kReadLosses = 1U << 4;

size_t page_size() { return static_cast<size_t>(sysconf(_SC_PAGESIZE)); }

/// Those of the cpuset, and not just of our affinity, which the target is free to widen.
std::vector<uint32_t> reachable_cpus() {
  constexpr uint32_t kMostCpus = 8192;
  using Mask = std::array<cpu_set_t, kMostCpus / CPU_SETSIZE>;
  Mask before{};
  Mask widest;
  std::memset(widest.data(), 0xFF, sizeof widest);
  check_call(sched_getaffinity(0, sizeof before, before.data()) == 0, "list", "the CPUs");
  sched_setaffinity(0, sizeof widest, widest.data());
  sched_getaffinity(0, sizeof widest, widest.data());
  sched_setaffinity(0, sizeof before, before.data());
  std::vector<uint32_t> cpus;
  for (uint32_t cpu = 0; cpu < kMostCpus; ++cpu) {
    if (CPU_ISSET_S(cpu, sizeof widest, widest.data())) cpus.push_back(cpu);
  }
  return cpus;
}

perf_event_attr common_attributes(bool counts_losses) {
  perf_event_attr attributes{};
  attributes.size = sizeof attributes;
  attributes.type = PERF_TYPE_SOFTWARE;
  attributes.config = PERF_COUNT_SW_DUMMY;
  attributes.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
  attributes.read_format = counts_losses ? kReadLosses : 0;
  attributes.sample_id_all = 1;
  attributes.inherit = 1;
  attributes.disabled = 1;
  attributes.exclude_kernel = 1;
  attributes.exclude_hv = 1;
  attributes.use_clockid = 1;
  attributes.clockid = CLOCK_MONOTONIC;
  return attributes;
}

File open_event(perf_event_attr attributes, pid_t pid, uint32_t cpu) {
  std::string name = "perf event";
  const auto descriptor =
      syscall(SYS_perf_event_open, &attributes, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
  return {static_cast<int>(descriptor), std::move(name)};
}

Refusal explain_refusal(int error) {
  constexpr int kMostParanoidForUsers = 2;
  const std::string failure = fmt::format("perf_event_open failed ({})", errno_text(error));
  if (error == EMFILE) return {failure, "raise ulimit -n, since each CPU takes two descriptors"};
  const auto setting = try_read_file("/proc/sys/kernel/perf_event_paranoid");
  if (!setting || (error != EACCES && error != EPERM && error != ENOSYS))
    return {failure, "use a kernel or sandbox that has perf events, from Linux 4.17 on"};
  const int64_t paranoid = parse_integer(trim(*setting)).value_or(0);
  if (paranoid > kMostParanoidForUsers && error == EACCES) {
    return {fmt::format("kernel.perf_event_paranoid is {}", paranoid),
            fmt::format("run sudo sysctl kernel.perf_event_paranoid={}", kMostParanoidForUsers)};
  }
  return {fmt::format("a seccomp filter or security module forbids perf_event_open ({})",
                      errno_text(error)),
          "allow that call, as docker run --cap-add=PERFMON does"};
}

}  // namespace

std::optional<Refusal> probe_perf_events() {
  const File event = open_event(common_attributes(false), 0, reachable_cpus().front());
  return event.is_open() ? std::nullopt : std::optional(explain_refusal(errno));
}

void PerfEvents::Unmap::operator()(perf_event_mmap_page* page) const { munmap(page, size); }

PerfEvents::PerfEvents(const Request& request, pid_t pid) : request_(request), pid_(pid) {
  const std::vector<uint32_t> cpus = reachable_cpus();
  ring_size_ =
      std::clamp(std::bit_floor(kWantedMemory / cpus.size()), kUsualRingSize, kLargestRingSize);
  const auto is_accepted = [&] {
    return open_event(sampler_attributes(), pid, cpus.front()).is_open();
  };
  // The kernel checks the format first, and then the privilege.
  if (!is_accepted() && errno == EINVAL) has_loss_counters_ = false;
  if (!is_accepted()) samples_kernel_ = false;

  // The allowance is shared with this user's other profilers, so only trying tells what is left.
  while (!open_rings(cpus)) {
    rings_.clear();
    ring_size_ /= 2;
    if (ring_size_ < std::max(kSmallestRingSize, page_size()))
      fail(
          "there is too little lockable memory for {}; raise ulimit -l or "
          "kernel.perf_event_mlock_kb",
          counted(cpus.size(), "CPU"));
  }
  for (const Ring& ring : rings_) watched_.push_back({ring.tracker.descriptor(), POLLIN, 0});
  watched_.push_back({-1, POLLIN, 0});
}

uint32_t PerfEvents::stack_size() const {
  constexpr size_t kFewestSamplesInRing = 8;
  return std::min<size_t>(kWantedStackSize, ring_size_ / kFewestSamplesInRing);
}

perf_event_attr PerfEvents::sampler_attributes() const {
  perf_event_attr attributes = common_attributes(has_loss_counters_);
  if (!request_.takes_samples) return attributes;
  // Not cycles, even where they can be counted: on this clock every sample stands for the same
  // time, whatever the core's kind and speed, and no counter is taken from the target.
  attributes.config = PERF_COUNT_SW_CPU_CLOCK;
  attributes.sample_period = request_.interval.count();
  attributes.sample_type |= PERF_SAMPLE_IP;
  attributes.exclude_kernel = samples_kernel_ ? 0 : 1;
  if (request_.unwinding == Unwinding::kFramePointers) {
    attributes.sample_type |= PERF_SAMPLE_CALLCHAIN;
    attributes.exclude_callchain_kernel = 1;
  } else if (request_.unwinding == Unwinding::kDwarf) {
    attributes.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    attributes.sample_stack_user = stack_size();
    for (const SampledRegister& sampled : kSampledRegisters)
      attributes.sample_regs_user |= uint64_t{1} << sampled.perf_bit;
  }
  return attributes;
}

// Events that children inherit can be mapped only one CPU at a time.
bool PerfEvents::open_rings(const std::vector<uint32_t>& cpus) {
  perf_event_attr tracking = common_attributes(has_loss_counters_);
  tracking.task = tracking.comm = tracking.comm_exec = tracking.mmap = tracking.mmap2 = 1;
  tracking.context_switch = request_.takes_switches ? 1 : 0;
  tracking.enable_on_exec = 1;
  tracking.watermark = 1;
  tracking.wakeup_watermark = ring_size_ / 4;
  const auto open_or_fail = [this](const perf_event_attr& attributes, uint32_t cpu) {
    File event = open_event(attributes, pid_, cpu);
    if (event.is_open()) return event;
    const Refusal refusal = explain_refusal(errno);
    fail("{}; {}", refusal.cause, refusal.remedy);
  };
  for (const uint32_t cpu : cpus) {
    File tracker = open_or_fail(tracking, cpu);
    // Every new thread gets a copy of each event, so none is opened in vain.
    File sampler = request_.takes_samples ? open_or_fail(sampler_attributes(), cpu) : File();
    const size_t size = page_size() + ring_size_;
    void* page = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, tracker.descriptor(), 0);
    if (page == MAP_FAILED && (errno == EPERM || errno == ENOMEM)) return false;
    check_call(page != MAP_FAILED, "map", "a perf ring");
    const Ring& ring =
        rings_.emplace_back(Ring{cpu,
                                 std::move(tracker),
                                 std::move(sampler),
                                 {static_cast<perf_event_mmap_page*>(page), {size}}});
    if (ring.sampler.is_open() &&
        ioctl(ring.sampler.descriptor(), PERF_EVENT_IOC_SET_OUTPUT, ring.tracker.descriptor()) != 0)
      fail("cannot share a perf ring: {}", errno_text());
  }
  return true;
}

void PerfEvents::set_paused(bool is_paused) {
  if (std::exchange(is_paused_, is_paused) == is_paused || !request_.takes_samples) return;
  for (const Ring& ring : rings_)
    ioctl(ring.sampler.descriptor(), is_paused ? PERF_EVENT_IOC_DISABLE : PERF_EVENT_IOC_ENABLE, 0);
}

void PerfEvents::wait(Nanos timeout, const File& interruption) {
  watched_.back().fd = interruption.descriptor();
  const timespec limit = spool::to_timespec(timeout.count());
  ppoll(watched_.data(), watched_.size(), &limit, nullptr);
  // Once the whole tree has ended, they would never let it wait again.
  for (pollfd& entry : watched_) {
    if ((entry.revents & POLLHUP) != 0) entry.fd = -1;
  }
}

void PerfEvents::drain(std::vector<KernelRecord>& out) {
  for (Ring& ring : rings_) drain_ring(ring, out);
}

uint64_t PerfEvents::count_losses(const Ring& ring) const {
  uint64_t lost = 0;
  for (const File* event : {&ring.tracker, &ring.sampler}) {
    std::array<uint64_t, 2> value_and_losses{};
    if (has_loss_counters_ && event->is_open() &&
        read(event->descriptor(), value_and_losses.data(), sizeof value_and_losses) > 0)
      lost += value_and_losses[1];
  }
  return lost;
}

void PerfEvents::drain_ring(Ring& ring, std::vector<KernelRecord>& out) {
  const std::string_view data(reinterpret_cast<const char*>(ring.page.get()) + page_size(),
                              ring_size_);
  const std::atomic_ref shared_head(ring.page->data_head);
  const uint64_t head = shared_head.load(std::memory_order_acquire);
  const uint64_t tail = ring.page->data_tail;
  if (head == tail) return;
  int64_t last_time = 0;
  const auto report_losses = [&](uint64_t total) {
    if (total <= ring.lost_reported) return;
    const uint64_t count = total - std::exchange(ring.lost_reported, total);
    out.push_back({PERF_RECORD_LOST, 0, ring.cpu, 0, 0, last_time, std::string(bytes_of(count))});
  };
  for (uint64_t at = tail; at < head;) {
    const std::string_view rest = data.substr(at % ring_size_);
    const auto header = first_value<perf_event_header>(rest);
    if (header.size < sizeof header) break;
    std::string_view bytes = rest.substr(0, header.size);
    if (bytes.size() < header.size)
      bytes = joined_.assign(bytes).append(data.substr(0, header.size - bytes.size()));
    at += header.size;
    auto record = KernelRecord::from_ring(bytes, ring.cpu, request_.unwinding);
    if (!record) continue;
    last_time = record->time;
    if (record->type == PERF_RECORD_LOST) {
      ring.lost_by_records += first_value<std::array<uint64_t, 2>>(record->body)[1];
      report_losses(ring.lost_by_records);
    } else {
      out.push_back(std::move(*record));
    }
  }
  std::atomic_ref(ring.page->data_tail).store(head, std::memory_order_release);
  // The kernel tells of a loss only with the ring's next record, which may never come.
  if (shared_head.load() - tail > ring_size_ / 2) report_losses(count_losses(ring));
}

}  // namespace gpuprof::record::sampling
