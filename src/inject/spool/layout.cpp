#include "inject/spool/layout.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <climits>

#include "inject/spool/event_record.h"

namespace gpuprof::spool {

namespace {

void count_lack_of_address_space(int descriptor) {
  void* base = mmap(nullptr, sizeof(Header), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  if (base == MAP_FAILED) return;
  if (auto& header = *static_cast<Header*>(base); header.magic == kMagic)
    header.count(kProgramsWithoutAddressSpace, program_invocation_short_name);
  munmap(base, sizeof(Header));
}

}  // namespace

void Header::count(SessionTally tally, std::string_view program) {
  if (tallies[tally].count++ != 0) return;
  auto& example = tallies[tally].example;
  for (size_t i = 0; i < example.size(); ++i)
    example[i].store(i < program.size() ? program[i] : '\0', std::memory_order_relaxed);
}

Spool map_spool(const char* path) {
  const int descriptor = open(path, O_RDWR | O_CLOEXEC);
  if (descriptor < 0) return {};
  struct stat status {};
  void* base = MAP_FAILED;
  if (fstat(descriptor, &status) == 0 && static_cast<size_t>(status.st_size) >= sizeof(Header)) {
    base = mmap(nullptr, status.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (base == MAP_FAILED && errno == ENOMEM) count_lack_of_address_space(descriptor);
  }
  close(descriptor);
  if (base == MAP_FAILED) return {};
  const auto& header = *static_cast<const Header*>(base);
  if (header.magic != kMagic ||
      Spool::file_size(header.chunk_count) != static_cast<size_t>(status.st_size)) {
    munmap(base, status.st_size);
    return {};
  }
  madvise(base, status.st_size, MADV_DONTDUMP);
  return {base, header.chunk_count};
}

bool switch_window(Header& header, bool open) {
  WindowEdges& edges = header.edges;
  uint32_t next = edges.published.load();
  if ((next % 2 == 0) != open) return false;
  if (open && next + 2 - edges.consumed.load() > WindowEdges::kCapacity) {
    ++edges.missed;
    return false;
  }
  if (!edges.claimed.compare_exchange_strong(next, next + 1)) return false;
  edges.opener = 0;
  const Timestamp now = read_clock();
  edges.times[next % WindowEdges::kCapacity] = now;
  if (!header.settings.always_timed) header.paused_at = open ? 0 : now + 1;
  edges.published = next + 1;
  return true;
}

uint32_t request_flush(Header& header) {
  const uint32_t request = ++header.flush_requests;
  wake_flushers(header);
  return request;
}

void wake_flushers(Header& header) {
  syscall(SYS_futex, &header.flush_requests, FUTEX_WAKE, INT_MAX, nullptr, nullptr, 0);
}

void wait_for_flush_request(Header& header, uint32_t served, int64_t timeout) {
  const timespec limit = to_timespec(timeout);
  syscall(SYS_futex, &header.flush_requests, FUTEX_WAIT, served, &limit, nullptr, 0);
}

}  // namespace gpuprof::spool
