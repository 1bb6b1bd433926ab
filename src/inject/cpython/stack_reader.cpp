#include "inject/cpython/stack_reader.h"

#include <sys/mman.h>

#include <algorithm>
#include <utility>

#include "inject/cpython/line_table.h"

namespace gpuprof::cpython {

std::unique_ptr<StackReader, StackReader::Unmap> StackReader::create(
    const InterpreterRecord& interpreter) {
  const Layout* layout = layout_of(interpreter.minor);
  void* zeros = layout == nullptr ? MAP_FAILED
                                  : mmap(nullptr, sizeof(StackReader), PROT_READ | PROT_WRITE,
                                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (zeros == MAP_FAILED) return nullptr;
  // Not constructed, which would touch the whole cache.
  std::unique_ptr<StackReader, Unmap> reader(static_cast<StackReader*>(zeros));
  reader->interpreter_ = interpreter;
  reader->layout_ = layout;
  return reader;
}

void StackReader::Unmap::operator()(StackReader* reader) const { munmap(reader, sizeof *reader); }

// A short call may have returned between the reads of the pointer to its frame and of the frame,
// and what is left there could be taken for a call from somewhere else. Dropping such reads would
// count short functions too little. So the pointer is kept, and the frames are read again until
// that one is executing, as it soon is in a loop. If it is not, the newest pointer is tried.
std::optional<std::string_view> StackReader::read(Memory& memory, const ThreadSlot& thread,
                                                  PageList& pages, bool is_still) {
  constexpr int kMostReads = 32;
  const int most_of_pointer = is_still ? 2 : 10;
  const Address freed_count =
      interpreter_.shared_state + offsetof(SharedState, freed) + offsetof(FreedCode, count);
  pages.forget_idle();
  Address innermost = 0;
  int reads_of_pointer = 0;
  bool has_moved = false;
  for (int reads = 0; reads < kMostReads; ++reads) {
    const std::optional<Address> newest =
        snapshot_.take(memory, pages, freed_count) ? find_innermost(thread) : std::nullopt;
    if (!newest) continue;
    if (innermost == 0 || reads_of_pointer == most_of_pointer) {
      innermost = *newest;
      reads_of_pointer = 0;
      has_moved = false;
    }
    if (innermost == 0) return std::string_view();
    has_moved |= *newest != innermost;
    const Chain chain = follow(innermost);
    ++reads_of_pointer;
    // A thread can rest between two frames, as when it frees what a call left behind.
    const bool is_resting = reads_of_pointer == most_of_pointer && !has_moved;
    if (!snapshot_.is_whole() || chain == Chain::kBroken || (chain == Chain::kIdle && !is_resting))
      continue;
    if (const auto text = describe(memory)) return text;
  }
  return std::nullopt;
}

std::optional<Address> StackReader::find_innermost(const ThreadSlot& thread) {
  uint64_t owner = 0;
  Address frame = 0;
  // A thread's state that is gone, or now another's, has no frames of this thread.
  if (!snapshot_.read(&owner, thread.state + layout_->thread.thread_id, sizeof owner) ||
      owner != thread.pthread)
    return 0;
  if (!snapshot_.read(&frame, thread.state + layout_->thread.frame, sizeof frame) ||
      (layout_->thread.in_c_frame >= 0 && frame != 0 &&
       !snapshot_.read(&frame, frame + layout_->thread.in_c_frame, sizeof frame)))
    return std::nullopt;
  return frame;
}

bool StackReader::is_executing(const char* frame) const {
  const int offset = layout_->frame.state;
  // 3.14 has no such field, but takes the code from a frame that has returned.
  if (offset < 0) return true;
  if (layout_->minor >= 11) return field_at<int32_t>(frame, offset) == -1;
  return frame[offset] == (layout_->minor == 9 ? 1 : 0);
}

// Having no caller is not enough: a generator that has yielded has none, nor, before 3.11, has a
// call that has returned. From 3.12 on, a stack starts with a marker.
bool StackReader::is_root(const char* frame, uint8_t owner, bool calls_one_executing) const {
  if (layout_->minor >= 12) return owner >= kOwnedByCStack;
  if (layout_->minor == 11) return owner != kOwnedByGenerator;
  if (is_executing(frame)) return true;
  constexpr char kUnwinding = 2;
  if (layout_->minor == 10) return frame[layout_->frame.state] == kUnwinding;
  // A throw through an await ends the chain at a generator that counts as suspended.
  const int generator = layout_->frame.instruction - static_cast<int>(sizeof(Address));
  return calls_one_executing && field_at<Address>(frame, generator) != 0;
}

StackReader::Chain StackReader::follow(Address innermost) {
  constexpr Address kReferenceTags = 3;
  const auto& fields = layout_->frame;
  const bool has_owner = fields.owner >= 0;
  const size_t size = (has_owner ? fields.owner : fields.state) + 1;
  std::array<char, 128> frame{};
  bool is_live = true;
  bool is_innermost_live = false;
  uint8_t owner = 0;
  depth_ = 0;
  is_cut_ = false;
  for (size_t links = 0; innermost != 0; ++links) {
    if (links > 3 * kDeepest || innermost % alignof(Address) != 0 ||
        !snapshot_.read(frame.data(), innermost, size))
      return Chain::kBroken;
    const Address address =
        std::exchange(innermost, field_at<Address>(frame.data(), fields.caller));
    owner = has_owner ? frame[fields.owner] : 0;
    if (owner > kOwnedByCStack + 1) return Chain::kBroken;
    if (owner >= kOwnedByCStack) continue;
    is_cut_ = depth_ == kDeepest;
    // Frames that were reused during the read can form a ring, which looks like a deep stack.
    if (is_cut_ && std::ranges::find(frames_, address, &RawFrame::address) != frames_.end())
      return Chain::kBroken;
    if (is_cut_) break;
    // From 3.11 on, a frame that has called another one directly does not count as executing.
    if (depth_ == 0 || !has_owner) is_live &= is_executing(frame.data());
    if (depth_ == 0) is_innermost_live = is_live;
    const Address code = field_at<Address>(frame.data(), fields.code) & ~kReferenceTags;
    if (code == 0) return Chain::kBroken;
    frames_[depth_++] = {address, code, field_at<uint64_t>(frame.data(), fields.instruction),
                         owner == kOwnedByGenerator};
  }
  if (!is_cut_ && !is_root(frame.data(), owner, is_innermost_live)) return Chain::kBroken;
  return is_live && depth_ > 0 ? Chain::kExecuting : Chain::kIdle;
}

char* StackReader::append(char* out, const FrameText& frame) {
  const FrameHead head{frame.line, static_cast<uint16_t>(frame.function.size()),
                       static_cast<uint16_t>(frame.file.size())};
  std::memcpy(out, &head, sizeof head);
  out += sizeof head;
  out += frame.function.copy(out, frame.function.size());
  return out + frame.file.copy(out, frame.file.size());
}

// The addresses stand for the code that was there at the snapshot only if none was freed since.
std::optional<std::string_view> StackReader::describe(Memory& memory) {
  const Address freed = interpreter_.shared_state + offsetof(SharedState, freed);
  uint64_t freed_count = snapshot_.counter_after();
  if (freed_count != snapshot_.counter_before()) return std::nullopt;
  codes_.forget_freed(memory, freed, freed_count);
  const uint64_t loads = codes_.loads();
  char* end = is_cut_ ? append(text_.data(), {kMaxDepth, kMaxDepth, 0}) : text_.data();
  for (size_t i = depth_; i-- > 0;) {
    const RawFrame& frame = frames_[i];
    Code* code = codes_.find(memory, interpreter_, frame.code);
    if (code == nullptr) return std::nullopt;
    const auto offset =
        layout_->minor >= 11
            ? static_cast<int64_t>(frame.instruction - frame.code - layout_->code.instructions)
            : int64_t{static_cast<int32_t>(frame.instruction)} * (layout_->minor == 10 ? 2 : 1);
    if (offset < -2) return std::nullopt;
    // Python's own tracebacks leave these out too.
    if (offset < code->first_traceable && !frame.is_generator) continue;
    if (offset > code->size) return std::nullopt;
    if (std::exchange(code->known_offset, offset) != offset)
      code->known_line = line_at(layout_->minor, code->line_table, code->first_line, offset);
    end = append(end, {code->function, code->file, code->known_line});
  }
  if (codes_.loads() != loads &&
      (!memory.read(&freed_count, freed + offsetof(FreedCode, count), sizeof freed_count) ||
       freed_count != snapshot_.counter_before()))
    return std::nullopt;
  return std::string_view(text_.data(), end - text_.data());
}

}  // namespace gpuprof::cpython
