#include "inject/hooks/pytorch/node_owners.h"

#include <cstdlib>

#include "inject/hooks/pytorch/torch_api.h"
#include "inject/runtime/hook_api.h"

namespace gpuprof::pytorch {

/// A ring of one thread's latest runs of nodes. It takes no lock, which a fork could leave held.
struct NodeLog {
  struct Run {
    std::atomic<uint64_t> first;
    std::atomic<uint64_t> end;
    std::atomic<const Label*> owner;
  };
  static constexpr uint64_t kSize = uint64_t{1} << 18;
  /// The oldest runs are not read, since the thread may be writing over them.
  static constexpr uint64_t kReadable = kSize - 4096;

  std::atomic<uint64_t> thread = 0;
  std::atomic<uint64_t> count = 0;
  std::atomic<bool> has_living_thread = false;
  Run* runs = nullptr;
};

namespace {

/// A log outlives its thread, as DataParallel's end before the backward pass.
std::array<NodeLog, 256> node_logs;
size_t next_node_log = 0;

void warn_of_unowned_nodes() {
  static std::atomic<bool> has_warned = false;
  if (has_warned.exchange(true)) return;
  collector::gpuprof_warn("pytorch-backward",
                          "some backward work is under no module: over 250,000 module calls came "
                          "before it, or over 256 threads built graphs at once");
}

NodeLog* claim_node_log() {
  for (size_t tried = 0; tried < node_logs.size(); ++tried) {
    NodeLog& log = node_logs.at(next_node_log++ % node_logs.size());
    if (log.has_living_thread) continue;
    // Its pages are touched only as it fills.
    if (log.runs == nullptr)
      log.runs = static_cast<NodeLog::Run*>(std::calloc(NodeLog::kSize, sizeof(NodeLog::Run)));
    if (log.runs == nullptr) break;
    log.has_living_thread = true;
    log.count = 0;
    log.thread = torch.thread_id();
    return &log;
  }
  warn_of_unowned_nodes();
  return nullptr;
}

const Label* search_log(const NodeLog& log, uint64_t number) {
  constexpr auto kRelaxed = std::memory_order_relaxed;
  const uint64_t count = log.count.load(std::memory_order_acquire);
  const uint64_t oldest = count - std::min(count, NodeLog::kReadable);
  const auto run = [&](uint64_t at) -> const NodeLog::Run& {
    return log.runs[at % NodeLog::kSize];
  };
  // Finds the first run that starts after the number.
  uint64_t low = oldest;
  for (uint64_t high = count; low < high;) {
    const uint64_t middle = low + (high - low) / 2;
    if (run(middle).first.load(kRelaxed) <= number) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  if (low == oldest && oldest > 0) warn_of_unowned_nodes();
  if (low == oldest || number >= run(low - 1).end.load(kRelaxed)) return nullptr;
  return run(low - 1).owner.load(kRelaxed);
}

}  // namespace

NodeOwners::~NodeOwners() {
  if (log_ != nullptr) log_->has_living_thread = false;
}

void NodeOwners::assign_new_nodes(const Label* owner) {
  const uint64_t end = torch.next_sequence_number();
  const uint64_t first = std::exchange(first_unassigned_, end);
  if (end <= first || owner == nullptr) return;
  if (log_ == nullptr) log_ = claim_node_log();
  if (log_ == nullptr) return;
  const uint64_t count = log_->count.load(std::memory_order_relaxed);
  NodeLog::Run& run = log_->runs[count % NodeLog::kSize];
  run.first.store(first, std::memory_order_relaxed);
  run.end.store(end, std::memory_order_relaxed);
  run.owner.store(owner, std::memory_order_relaxed);
  log_->count.store(count + 1, std::memory_order_release);
}

const Label* owner_of_node(uint64_t thread, uint64_t sequence_number) {
  // AccumulateGrad has this number, and no place in any thread's order.
  if (sequence_number == UINT64_MAX) return nullptr;
  for (const NodeLog& log : node_logs) {
    const uint64_t logged = log.thread.load(std::memory_order_acquire);
    if (logged == 0) break;
    if (logged == thread) return search_log(log, sequence_number);
  }
  return nullptr;
}

}  // namespace gpuprof::pytorch
