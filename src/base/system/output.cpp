#include "base/system/output.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/system/parallel.h"

namespace gpuprof {

void Sink::write_items(size_t count, const BlockFormatter& format) {
  constexpr size_t kBlockItems = 2048;
  Turns turns;
  parallel_for((count + kBlockItems - 1) / kBlockItems, [&](size_t index) {
    // Reused, because the page faults of a fresh buffer cost as much as filling it.
    thread_local std::string block;
    const auto prepare = [&] {
      block.clear();
      format(index * kBlockItems, std::min(count, (index + 1) * kBlockItems), block);
      prepare_block(block);
    };
    turns.take(index, prepare, [&] { write_prepared(block); });
  });
}

void Sink::write_file(const File& source) {
  std::string block(size_t{1} << 20, '\0');
  const uint64_t size = source.size();
  for (uint64_t offset = 0; offset < size; offset += block.size()) {
    write({block.data(), source.read_at(block.data(), block.size(), offset)});
  }
}

OutputFile::OutputFile(std::string path, bool overwrite)
    : path_(std::move(path)), overwrite_(overwrite) {
  if (path_ == "-" || path_ == "/dev/stdout") {
    file_ = File(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0), "standard output");
    return;
  }
  struct stat status {};
  if (stat(path_.c_str(), &status) == 0 && (S_ISCHR(status.st_mode) || S_ISFIFO(status.st_mode))) {
    file_ = File::open(path_, O_WRONLY);
    return;
  }
  check_writable(path_, overwrite_);
  const std::string folder = parent_folder(path_);
  staging_path_ =
      fmt::format("{}/.gpuprof-{}-{:x}", folder, getpid(), std::hash<std::string>()(path_));
  // A file with no name leaves nothing behind if we are killed. Naming it later takes /proc.
  int descriptor = path_exists("/proc/self/fd")
                       ? open(folder.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0666)
                       : -1;
  unnamed_ = descriptor >= 0;
  if (!unnamed_)
    descriptor = open(staging_path_.c_str(), O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, 0666);
  check_call(descriptor >= 0, "write", path_);
  file_ = File(descriptor, path_);
}

OutputFile::~OutputFile() {
  if (!is_stream()) unlink(staging_path_.c_str());
}

void OutputFile::write(std::string_view bytes) {
  file_.write(bytes);
  bytes_written_ += bytes.size();
}

void OutputFile::commit() {
  if (unnamed_) {
    const std::string handle = fmt::format("/proc/self/fd/{}", file_.descriptor());
    check_call(
        linkat(AT_FDCWD, handle.c_str(), AT_FDCWD, staging_path_.c_str(), AT_SYMLINK_FOLLOW) == 0,
        "write", path_);
  }
  file_.close();
  if (!is_stream()) publish_file(staging_path_, path_, overwrite_);
}

}  // namespace gpuprof
