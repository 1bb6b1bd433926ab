#include "record/recovery/work_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "base/bytes.h"
#include "record/recovery/saved_warnings.h"
#include "record/recovery/spool_file.h"

namespace gpuprof::record {
namespace {

struct Seal {
  uint64_t magic;
  uint64_t sequence;
  uint64_t size;
  uint64_t hash;
};

std::string sealed(std::string_view content, uint64_t sequence) {
  return std::string(bytes_of(Seal{spool::kMagic, sequence, content.size(),
                                   hash_bytes(content.data(), content.size())}))
      .append(content);
}

/// The content and its sequence number, if the file is whole and of this version.
std::optional<std::pair<uint64_t, std::string>> read_sealed(const std::string& path) {
  const std::string bytes = try_read_file(path).value_or("");
  if (bytes.size() < sizeof(Seal)) return std::nullopt;
  const auto seal = ByteReader(bytes).get<Seal>();
  std::string content = bytes.substr(sizeof seal, seal.size);
  if (seal.magic != spool::kMagic || content.size() != seal.size ||
      hash_bytes(content.data(), content.size()) != seal.hash)
    return std::nullopt;
  return std::pair(seal.sequence, std::move(content));
}

}  // namespace

WorkFolder::WorkFolder(std::string path)
    : path_(std::move(path)), lock_(File::open(path_ + "/lock", O_RDWR | O_CREAT, 0600)) {
  // Some network file systems have no locks, and give another error.
  if (flock(lock_.descriptor(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    fail(
        "another gpuprof is still recording to {}; wait for it, or give each run its own -o name, "
        "as with %p",
        path_);
  }
}

std::optional<WorkFolder> WorkFolder::create(const std::string& stem) {
  const std::string path = path_for(stem);
  if (mkdir(path.c_str(), 0700) == 0) return WorkFolder(path);
  if (errno != EEXIST)
    fail("cannot write {}.sqlite: {}; choose another place with -o", stem, errno_text());
  return std::nullopt;
}

WorkFolder WorkFolder::adopt(const std::string& path) { return WorkFolder(path); }

void WorkFolder::write_plan(const RunPlan& plan) const {
  ByteWriter out;
  for (const std::string& text :
       {plan.stem, plan.spool_path, plan.recording.command, plan.recording.host})
    out.put_text(text);
  for (const bool flag : {plan.overwrite, plan.numbers_outputs, plan.traces_cuda}) out.put(flag);
  out.put(plan.target);
  out.put(plan.launched_at);
  out.put(plan.flight_span);
  out.put(plan.flight_size);
  out.put(plan.recording.rank.value_or(-1));
  out.put_map(plan.recording.environment);
  out.put_map(plan.recording.settings);
  put_warnings(out, plan.recording.diagnostics);
  out.put(plan.debug_folders.size());
  for (const std::string& folder : plan.debug_folders) out.put_text(folder);
  File::open(path_ + "/plan", O_WRONLY | O_CREAT, 0600).write(sealed(out.bytes(), 0));
  File::open(path_ + "/README", O_WRONLY | O_CREAT, 0600)
      .write(fmt::format("gpuprof is recording here, or was killed while it did.\nTo finish the "
                         "trace: gpuprof recover {}\nThe spool is {} on {}.\n",
                         plan.stem, plan.spool_path, plan.recording.host));
}

RunPlan WorkFolder::read_plan() const {
  const auto stored = read_sealed(path_ + "/plan");
  if (!stored) fail("{} holds nothing that this version of gpuprof can recover; remove it", path_);
  ByteReader in(stored->second);
  RunPlan plan;
  for (std::string* text :
       {&plan.stem, &plan.spool_path, &plan.recording.command, &plan.recording.host})
    *text = in.get_text();
  for (bool* flag : {&plan.overwrite, &plan.numbers_outputs, &plan.traces_cuda})
    *flag = in.get<bool>();
  plan.target = in.get<spool::ProcessIdentity>();
  plan.launched_at = in.get<spool::Timestamp>();
  plan.flight_span = in.get<int64_t>();
  plan.flight_size = in.get<uint64_t>();
  if (const auto rank = in.get<int64_t>(); rank >= 0) plan.recording.rank = rank;
  in.get_map(plan.recording.environment);
  in.get_map(plan.recording.settings);
  plan.recording.diagnostics = get_warnings(in);
  for (auto count = in.get<size_t>(); count > 0; --count)
    plan.debug_folders.push_back(in.get_text());
  return plan;
}

void WorkFolder::write_checkpoint(std::string_view state) {
  const size_t turn = ++checkpoint_count_ % 2;
  File& file = checkpoints_.at(turn);
  if (!file.is_open())
    file = File::open(fmt::format("{}/checkpoint-{}", path_, turn), O_WRONLY | O_CREAT, 0600);
  file.write_at(sealed(state, checkpoint_count_), 0);
}

std::optional<std::string> WorkFolder::read_checkpoint() const {
  const auto newest =
      std::max(read_sealed(path_ + "/checkpoint-0"), read_sealed(path_ + "/checkpoint-1"));
  return newest ? std::optional(newest->second) : std::nullopt;
}

uint64_t WorkFolder::size() const {
  uint64_t total = 0;
  std::error_code error;
  for (std::filesystem::directory_iterator at(path_, error), end; !error && at != end;
       at.increment(error)) {
    std::error_code is_gone;
    if (const uintmax_t size = at->file_size(is_gone); !is_gone) total += size;
  }
  return total;
}

void WorkFolder::remove() {
  // NFS would keep a file that is still open, and with it the folder.
  checkpoints_ = {};
  lock_ = File();
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

void WorkFolder::discard() {
  if (read_sealed(path_ + "/plan")) remove_spool(read_plan().spool_path);
  remove();
}

}  // namespace gpuprof::record
