// Walks a PyTorch profiler file in pieces, so that its size does not matter.

#include "base/text/text.h"
#include "storage/import/byte_source.h"
#include "storage/import/importer.h"
#include "storage/import/kineto/kineto_events.h"

namespace gpuprof::storage {
namespace {

constexpr size_t kLargestValue = size_t{64} << 20;

class KinetoReader {
 public:
  explicit KinetoReader(const std::string& path) : path_(path), source_(path) {}

  Trace read() && {
    std::optional<std::string> problem;
    try {
      read_document();
      while (source_.append_block(text_)) text_.clear();
      if (source_.is_broken()) problem = "fails gzip's check";
    } catch (const JsonCursor::Incomplete&) {
      problem = "is cut off";
    } catch (const JsonCursor::Malformed& error) {
      problem =
          fmt::format("is not valid JSON after byte {} ({})", consumed_ + offset_, error.problem);
      if (contains(error.problem, "limit")) fail("{} {}", path_, *problem);
    }
    if (problem && (builder_.event_count() == 0 || !builder_.is_recognised()))
      fail("{} {}, and holds no PyTorch profiler events before that", path_, *problem);
    if (!builder_.is_recognised())
      fail("{} is JSON, but not a trace from the PyTorch profiler", path_);
    if (problem) {
      add_note(builder_.recording().diagnostics, Severity::kLoss, "cut-off-file",
               "{} {}; using the {} before that", file_name(path_), *problem,
               counted(builder_.event_count(), "event"));
    }
    return std::move(builder_).finish();
  }

 private:
  /// Runs `parse` on the text at hand, and again with more if that ran out.
  template <class Parse>
  bool step(Parse parse) {
    while (true) {
      JsonCursor json(std::string_view(text_).substr(offset_));
      try {
        const bool result = parse(json);
        offset_ = json.position() - text_.data();
        return result;
      } catch (const JsonCursor::Incomplete&) {
        if (!read_more()) throw;
      }
    }
  }

  bool read_more() {
    consumed_ += offset_;
    text_.erase(0, std::exchange(offset_, 0));
    const size_t size = text_.size();
    if (size >= kLargestValue)
      fail("{} has a value of more than {} MiB, which is the limit", path_, kLargestValue >> 20);
    // Doubling keeps the retries of one long value linear.
    while (text_.size() <= 2 * size && text_.size() < kLargestValue &&
           source_.append_block(text_)) {
    }
    return text_.size() > size;
  }

  void read_events() {
    while (step([this](JsonCursor& json) {
      json.accept(',');
      if (json.accept(']')) return false;
      builder_.read_event(json);
      return true;
    })) {
    }
  }

  void read_document() {
    read_more();
    while (is_utf16(text_) && source_.append_block(text_)) {
    }
    text_ = decode_text(std::move(text_));
    if (step([](JsonCursor& json) { return json.accept('['); })) return read_events();
    if (!step([](JsonCursor& json) { return json.accept('{'); }))
      fail("{} is not a trace: of gzipped files, gpuprof reads PyTorch's JSON only", path_);
    bool has_reached_events = false;
    while (step([&](JsonCursor& json) {
      json.accept(',');
      if (json.accept('}')) return false;
      const std::string_view key = json.key();
      has_reached_events = key == "traceEvents" && json.accept('[');
      if (!has_reached_events) builder_.read_top_level_member(key, json);
      return true;
    })) {
      if (has_reached_events) read_events();
    }
  }

  std::string path_;
  ByteSource source_;
  std::string text_;
  size_t offset_ = 0;
  uint64_t consumed_ = 0;
  KinetoBuilder builder_;
};

}  // namespace

bool is_kineto(const InputFile& input) {
  const std::string_view text = trim(input.text);
  // A log can start with a title in brackets.
  const bool is_array = text.starts_with('[') && !is_smi_log(input);
  return input.head.starts_with(kGzipMagic) || text.starts_with('{') || is_array;
}

Trace import_kineto(const InputFile& input) { return KinetoReader(input.path).read(); }

}  // namespace gpuprof::storage
