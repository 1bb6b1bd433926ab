#include "record/recovery/spool_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <memory>

#include "base/error.h"
#include "inject/spool/event_record.h"
#include "inject/spool/os_calls.h"

namespace gpuprof::record {
namespace {

struct SpoolFolder {
  std::string folder;
  uint64_t free_bytes = 0;
  bool is_memory = false;
  bool is_remote = false;
};

std::optional<SpoolFolder> inspect_folder(const std::string& folder) {
  constexpr uint32_t kTmpfs = 0x01021994;
  // NFS, SMB, CIFS, SMB2, Lustre, GPFS, BeeGFS, Ceph, AFS, 9P, FUSE, PanFS, Weka, OrangeFS
  constexpr auto kRemote = std::to_array<uint32_t>(
      {0x6969, 0x517B, 0xFF534D42, 0xFE534D42, 0x0BD00BD0, 0x47504653, 0x19830326, 0x00C36400,
       0x5346414F, 0x01021997, 0x65735546, 0xAAD7AAEA, 0x18031977, 0x20030528});
  struct statfs status {};
  if (statfs(folder.c_str(), &status) != 0 || access(folder.c_str(), W_OK | X_OK) != 0)
    return std::nullopt;
  const auto type = static_cast<uint32_t>(status.f_type);
  return SpoolFolder{absolute_path(folder), status.f_bavail * status.f_bsize, type == kTmpfs,
                     holds(kRemote, type)};
}

std::string choose_folder(const std::string& wanted, uint64_t size) {
  if (!wanted.empty()) {
    const std::optional<SpoolFolder> candidate = inspect_folder(wanted);
    if (!candidate) fail("--spool-dir {}: {}", wanted, errno_text());
    if (candidate->is_remote)
      fail(
          "--spool-dir {} is on a network file system, where a shared mapping is not safe; choose "
          "a local folder",
          wanted);
    return candidate->folder;
  }
  std::optional<SpoolFolder> largest;
  for (const std::string& folder :
       std::vector<std::string>{"/dev/shm", temporary_folder(), "/tmp", "/var/tmp", "."}) {
    const std::optional<SpoolFolder> candidate = inspect_folder(folder);
    if (!candidate || candidate->is_remote) continue;
    // NCCL and data loaders die when shared memory runs out, so most of it is left to them.
    constexpr uint64_t kMemoryMargin = 4;
    if (candidate->free_bytes >= size * (candidate->is_memory ? kMemoryMargin : 1))
      return candidate->folder;
    if (!largest || candidate->free_bytes > largest->free_bytes) largest = candidate;
  }
  if (!largest) fail("no local folder is writable for the spool; name one with --spool-dir");
  return largest->folder;
}

/// Removes our spools whose gpuprof died long ago and whose work folder has since been deleted.
void remove_stale_spools(const std::string& folder) {
  constexpr int64_t kStaleAfter = 600 * spool::kSecond;
  for (const std::string& name : list_folder(folder)) {
    if (!name.starts_with("gpuprof-") || !name.ends_with(".spool")) continue;
    const std::string path = fmt::format("{}/{}", folder, name);
    const File file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK), path);
    struct stat status {};
    if (fstat(file.descriptor(), &status) != 0 || status.st_uid != geteuid() ||
        flock(file.descriptor(), LOCK_SH | LOCK_NB) != 0)
      continue;
    const auto header = std::make_unique<spool::Header>();
    if (pread(file.descriptor(), header.get(), sizeof *header, 0) != sizeof *header ||
        header->magic != spool::kMagic)
      continue;
    header->owner_folder.back() = '\0';
    if (std::abs(spool::read_clock() - header->heartbeat) > kStaleAfter &&
        !path_exists(header->owner_folder.data()))
      remove_spool(path);
  }
}

void stop_writers(spool::Header& header) {
  header.is_closed = 1;
  header.paused_at = spool::read_clock();
  spool::request_flush(header);
}

}  // namespace

SpoolFile::SpoolFile(const std::string& wanted_folder, uint64_t size,
                     const spool::Settings& settings) {
  const std::string folder = choose_folder(wanted_folder, size);
  remove_stale_spools(folder);
  constexpr std::string_view kSuffix = ".spool";
  std::string path = fmt::format("{}/gpuprof-XXXXXX{}", folder, kSuffix);
  const int descriptor = mkostemps(path.data(), kSuffix.size(), O_CLOEXEC);
  if (descriptor < 0)
    fail("cannot make a spool in {}: {}; name another folder with --spool-dir", folder,
         errno_text());
  file_ = File(descriptor, path);
  flock(descriptor, LOCK_EX | LOCK_NB);

  // Chunks get their pages when first used. The tables are touched at will, so they get them now.
  const auto header = std::make_unique<spool::Header>();
  header->last_string = spool::kOsCalls.size();
  header->magic = spool::kMagic;
  header->chunk_count = static_cast<uint32_t>(size / spool::kChunkSize);
  header->settings = settings;
  header->heartbeat = header->created_at = spool::read_clock();
  header->wall_clock_lead = spool::wall_clock_lead();
  header->paused_at = settings.always_timed ? 0 : header->heartbeat.load();
  const auto tables_size = static_cast<off_t>(spool::Spool::chunk_offset(header->chunk_count, 0));
  const auto file_size = static_cast<off_t>(spool::Spool::file_size(header->chunk_count));
  errno = posix_fallocate(descriptor, 0, tables_size);
  if (errno == 0 && ftruncate(descriptor, file_size) == 0 &&
      pwrite(descriptor, header.get(), sizeof *header, 0) == sizeof *header)
    spool_ = spool::map_spool(path.c_str());
  if (!spool_.is_mapped()) {
    const std::string cause = errno_text();
    unlink(path.c_str());
    fail("cannot make a spool of {} in {}: {}; try --spool-dir or a smaller --spool-size",
         human_bytes(size), folder, cause);
  }
}

SpoolFile::~SpoolFile() {
  if (is_kept_) return;
  stop_writers(header());
  unlink(path().c_str());
}

std::string SpoolFile::descriptor_path() const {
  return fmt::format("/proc/{}/fd/{}", getpid(), file_.descriptor());
}

void SpoolFile::set_owner_folder(const std::string& path) const {
  path.copy(header().owner_folder.data(), header().owner_folder.size() - 1);
}

void remove_spool(const std::string& path) {
  const spool::Spool spool = spool::map_spool(path.c_str());
  if (!spool.is_mapped()) return;
  stop_writers(spool.header());
  unlink(path.c_str());
}

}  // namespace gpuprof::record
