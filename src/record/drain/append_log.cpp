#include "record/drain/append_log.h"

#include <fcntl.h>
#include <unistd.h>

#include "inject/spool/records.h"

namespace gpuprof::record {
namespace {

constexpr size_t kLogBlockSize = size_t{256} << 10;

/// Visits the whole entries at the start of `bytes`, and returns their size.
size_t visit_entries(std::string_view bytes, const std::function<void(std::string_view)>& visit) {
  std::string_view rest = bytes;
  for (std::optional<uint32_t> size;
       (size = spool::peek<uint32_t>(rest)) && sizeof *size + *size <= rest.size();) {
    visit(rest.substr(sizeof *size, *size));
    rest.remove_prefix(sizeof *size + *size);
  }
  return bytes.size() - rest.size();
}

}  // namespace

void AppendLog::append(std::initializer_list<std::string_view> parts) {
  uint32_t size = 0;
  for (const std::string_view part : parts) size += part.size();
  buffer_ += bytes_of(size);
  for (const std::string_view part : parts) buffer_ += part;
  if (buffer_.size() >= kLogBlockSize) flush();
}

uint64_t AppendLog::flush() {
  if (buffer_.empty()) return written_;
  if (!file_.is_open()) file_ = File::open(path_, O_WRONLY | O_CREAT, 0600);
  file_.write_at(buffer_, written_);
  written_ += buffer_.size();
  buffer_.clear();
  return written_;
}

void AppendLog::replay(const std::function<void(std::string_view)>& visit) const {
  if (written_ > 0) {
    const File file = File::open(path_, O_RDONLY);
    std::string block;
    for (uint64_t offset = 0; offset < written_;) {
      const size_t kept = block.size();
      const size_t wanted = std::min<uint64_t>(kLogBlockSize, written_ - offset);
      block.resize(kept + wanted);
      if (file.read_at(&block[kept], wanted, offset) != wanted)
        fail("{} is shorter than was recorded", path_);
      offset += wanted;
      block.erase(0, visit_entries(block, visit));
    }
  }
  visit_entries(buffer_, visit);
}

void AppendLog::remove() const {
  if (written_ > 0) unlink(path_.c_str());
}

}  // namespace gpuprof::record
