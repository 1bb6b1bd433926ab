#include "record/recovery/work_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "base/bytes.h"
#include "inject/spool/event_record.h"
#include "record/recovery/spool_file.h"

namespace gpuprof::record {
namespace {

struct ChecksumHeader {
  uint64_t magic;
  uint64_t sequence;
  uint64_t size;
  uint64_t hash;
};

std::string with_checksum(std::string_view content, uint64_t sequence) {
  const ChecksumHeader header{spool::kMagic, sequence, content.size(),
                              hash_bytes(content.data(), content.size())};
  return to_bytes(header).append(content);
}

/// The content and its sequence number, if the file is whole and of this version.
std::optional<std::pair<uint64_t, std::string>> read_checksummed(const std::string& path) {
  const std::string bytes = try_read_file(path).value_or("");
  const auto header = spool::peek<ChecksumHeader>(bytes);
  if (!header || header->magic != spool::kMagic) return std::nullopt;
  std::string content = bytes.substr(sizeof *header, header->size);
  if (content.size() != header->size || hash_bytes(content.data(), content.size()) != header->hash)
    return std::nullopt;
  return std::pair(header->sequence, std::move(content));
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

void WorkFolder::write_plan(const RunPlan& plan) const {
  File::open(path_ + "/plan", O_WRONLY | O_CREAT, 0600).write(with_checksum(to_bytes(plan), 0));
  File::open(path_ + "/README", O_WRONLY | O_CREAT, 0600)
      .write(fmt::format("gpuprof is recording here, or was killed while it did.\nTo finish the "
                         "trace: gpuprof recover {}\nThe spool is {} on {}.\n",
                         plan.stem, plan.spool_path, plan.recording.host));
}

RunPlan WorkFolder::read_plan() const {
  const auto stored = read_checksummed(path_ + "/plan");
  if (!stored) fail("{} holds nothing that this version of gpuprof can recover; remove it", path_);
  return first_value<RunPlan>(stored->second);
}

void WorkFolder::write_checkpoint(std::string_view state) {
  const size_t turn = ++checkpoint_count_ % 2;
  File& file = checkpoints_.at(turn);
  if (!file.is_open())
    file = File::open(fmt::format("{}/checkpoint-{}", path_, turn), O_WRONLY | O_CREAT, 0600);
  file.write_at(with_checksum(state, checkpoint_count_), 0);
}

std::optional<std::string> WorkFolder::read_checkpoint() const {
  const auto newest = std::max(read_checksummed(path_ + "/checkpoint-0"),
                               read_checksummed(path_ + "/checkpoint-1"));
  return newest ? std::optional(newest->second) : std::nullopt;
}

uint64_t WorkFolder::size() const {
  uint64_t total = 0;
  for (const std::string& name : list_folder(path_)) {
    if (struct stat status{}; stat((path_ + '/' + name).c_str(), &status) == 0)
      total += status.st_size;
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
  if (read_checksummed(path_ + "/plan")) remove_spool(read_plan().spool_path);
  remove();
}

}  // namespace gpuprof::record
