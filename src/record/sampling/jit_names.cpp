#include "record/sampling/jit_names.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <charconv>

#include "base/system/file.h"
#include "inject/spool/clock.h"

namespace gpuprof::record::sampling {
namespace {

/// Takes a number and its space off the front of `line`.
std::optional<uint64_t> take_hexadecimal(std::string_view& line) {
  if (line.starts_with("0x")) line.remove_prefix(2);
  uint64_t value = 0;
  const auto [end, error] = std::from_chars(line.data(), line.data() + line.size(), value, 16);
  line.remove_prefix(end - line.data());
  if (error != std::errc() || !line.starts_with(' ')) return std::nullopt;
  line.remove_prefix(1);
  return value;
}

}  // namespace

const JitNames::Entry* JitNames::find(uint64_t address, int64_t now) {
  // Code is listed before it runs, so one reading serves all the samples from before it.
  if (now >= read_at_) read_new_lines();
  const auto after = entries_.upper_bound(address);
  if (after != entries_.begin() && address < std::prev(after)->second.end)
    return &std::prev(after)->second;
  return parent_ ? parent_->find(address, born_at_) : nullptr;
}

void JitNames::read_new_lines() {
  read_at_ = spool::read_clock();
  const std::string path = fmt::format("/tmp/perf-{}.map", pid_);
  const File file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK), path);
  struct stat status {};
  if (!file.is_open() || fstat(file.descriptor(), &status) != 0 || !S_ISREG(status.st_mode)) return;
  // Anyone can write to /tmp, and the file outlives its process.
  struct stat process {};
  const bool is_owned =
      status.st_uid == geteuid() || (stat(fmt::format("/proc/{}", pid_).c_str(), &process) == 0 &&
                                     status.st_uid == process.st_uid);
  const int64_t born = born_at_ + spool::read_clock(CLOCK_REALTIME) - read_at_;
  if (!is_owned || status.st_mtim.tv_sec + 1 < born / spool::kSecond) return;

  const auto size = static_cast<uint64_t>(status.st_size);
  if (size < read_size_) read_size_ = 0;
  constexpr uint64_t kMostAtOnce = 256 << 20;
  std::string text(std::min(size - read_size_, kMostAtOnce), '\0');
  text.resize(file.read_at(text.data(), text.size(), read_size_));
  // The last line may be half written.
  size_t start = 0;
  for (size_t end = 0; (end = text.find('\n', start)) != std::string::npos; start = end + 1)
    add_line(std::string_view(text).substr(start, end - start));
  read_size_ += start;
}

void JitNames::add_line(std::string_view line) {
  static std::atomic<uint64_t> last_serial = 0;
  const std::optional<uint64_t> start = take_hexadecimal(line);
  const std::optional<uint64_t> size = take_hexadecimal(line);
  if (!start || !size || *start + *size <= *start || line.empty()) return;
  entries_.erase(entries_.lower_bound(*start), entries_.lower_bound(*start + *size));
  entries_[*start] = {*start + *size, std::string(line), ++last_serial};
}

}  // namespace gpuprof::record::sampling
