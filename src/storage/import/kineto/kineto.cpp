// Walks a PyTorch profiler file in pieces, so that its size does not matter.

#include "base/text/text.h"
#include "storage/import/byte_source.h"
#include "storage/import/importer.h"
#include "storage/import/kineto/kineto_events.h"
#include "storage/import/kineto/kineto_repair.h"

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
      check_rest();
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
    if (!builder_.is_recognised() && builder_.is_from_xla()) refuse_xla_trace(path_);
    if (!builder_.is_recognised())
      fail("{} is JSON, but not a trace from the PyTorch profiler", path_);
    if (problem) {
      add_note(builder_.recording().diagnostics, Severity::kLoss, "cut-off-file",
               "{} {}; using the {} before that", file_name(path_), *problem,
               counted(builder_.event_count(), "event"));
    }
    note_repairs();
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

  std::string_view unread() const { return std::string_view(text_).substr(offset_); }

  /// Like step(). If the value at hand is malformed, `recover` may move past it and give true.
  template <class Parse, class Recover>
  bool step_or_recover(Parse parse, Recover recover) {
    try {
      return step(parse);
    } catch (const JsonCursor::Malformed& error) {
      if (contains(error.problem, "limit") || !recover()) throw;
    } catch (const JsonCursor::Incomplete&) {
      if (!recover()) throw;
    }
    return true;
  }

  /// Reads on until `find` has a position in the unread text, or that ends.
  std::optional<size_t> look_ahead(std::optional<size_t> (*find)(std::string_view)) {
    std::optional<size_t> found = find(unread());
    while (!found && read_more()) found = find(unread());
    return found;
  }

  bool pass_malformed_event() {
    std::optional<size_t> end = look_ahead(find_next_event);
    if (!end) end = find_end_of_events(unread());
    if (!end) return false;
    const std::string_view event = unread().substr(0, *end);
    if (const std::optional<std::string> repaired = with_decimal_points(event)) {
      JsonCursor json(*repaired);
      builder_.read_event(json);
      ++repaired_events_;
    } else {
      if (skipped_events_++ == 0) first_skipped_ = consumed_ + offset_;
      // No figure that a gate reads rests on Python's frames.
      const bool is_frame =
          contains(event, "\"python_function\"") && !contains(event, std::string_view("\0", 1));
      skipped_bytes_ += is_frame ? 0 : event.size();
    }
    offset_ += *end;
    return true;
  }

  bool pass_malformed_member() {
    const std::optional<size_t> next = look_ahead(find_next_member);
    if (!next && !has_read_events_) return false;
    // After the events, only a file that ends as it should is whole.
    if (!next && !trim(unread()).ends_with('}')) return false;
    ++skipped_members_;
    offset_ = next ? offset_ + *next : text_.rfind('}');
    return true;
  }

  void read_events() {
    const auto read_event = [this](JsonCursor& json) {
      json.accept(',');
      if (json.accept(']')) return false;
      if (json.peek() != '{' && builder_.is_recognised())
        throw JsonCursor::Malformed{"unexpected character"};
      builder_.read_event(json);
      return true;
    };
    while (step_or_recover(read_event, [this] { return pass_malformed_event(); })) {
    }
    has_read_events_ = true;
  }

  void check_rest() {
    while (trim(unread()).empty()) {
      offset_ = text_.size();
      if (!read_more()) return;
    }
    if (trim(unread()).starts_with('{') || trim(unread()).starts_with('['))
      fail(
          "{} holds a second JSON document after byte {}, as when files are joined with cat; name "
          "each trace as a file of its own",
          path_, consumed_ + offset_);
    throw JsonCursor::Malformed{"text after the end"};
  }

  void note_repairs() {
    std::vector<Diagnostic>& notes = builder_.recording().diagnostics;
    const std::string name = file_name(path_);
    if (repaired_events_ > 0)
      notes.push_back({Severity::kWarning, "malformed",
                       fmt::format("{} of {} had decimal commas, which were read as points",
                                   counted(repaired_events_, "event"), name),
                       repaired_events_});
    if (skipped_members_ > 0)
      notes.push_back({Severity::kWarning, "malformed",
                       fmt::format("{} of {} outside the events skipped: not valid JSON",
                                   counted(skipped_members_, "field"), name),
                       skipped_members_});
    if (skipped_events_ > 0)
      notes.push_back(
          {100 * skipped_bytes_ >= consumed_ + offset_ ? Severity::kLoss : Severity::kWarning,
           "malformed",
           fmt::format("{} of {} skipped: not valid JSON, first after byte {}",
                       counted(skipped_events_, "event"), name, first_skipped_),
           skipped_events_});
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
    const auto read_member = [&](JsonCursor& json) {
      json.accept(',');
      if (json.accept('}')) return false;
      const std::string_view key = json.key();
      has_reached_events = key == "traceEvents" && json.accept('[');
      if (!has_reached_events) builder_.read_top_level_member(key, json);
      return true;
    };
    while (step_or_recover(read_member, [this] { return pass_malformed_member(); })) {
      if (std::exchange(has_reached_events, false)) read_events();
    }
  }

  std::string path_;
  ByteSource source_;
  std::string text_;
  size_t offset_ = 0;
  uint64_t consumed_ = 0;
  KinetoBuilder builder_;
  bool has_read_events_ = false;
  uint64_t repaired_events_ = 0;
  uint64_t skipped_events_ = 0;
  uint64_t skipped_bytes_ = 0;
  uint64_t first_skipped_ = 0;
  uint64_t skipped_members_ = 0;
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
