#pragma once

#include <map>
#include <string>
#include <vector>

#include "record/drain/event.h"
#include "record/drain/spool_reader.h"

namespace gpuprof::record {

/// Pairs pushes with pops and starts with ends.
class RangeMatcher {
 public:
  explicit RangeMatcher(EventSink& sink) : sink_(sink) {}

  /// Takes a push, pop, start or end. `head` is the start of `record`.
  void add(spool::StreamKey stream, int32_t tid, const spool::NvtxRecord& head,
           std::string_view record);

  /// Tries again the ends that were read before their starts.
  void end_pass();

  void end_stream(spool::StreamKey stream);

  /// Its open ranges end with it, and are marked.
  void end_process(uint32_t process, spool::Timestamp time);

  /// Gives `sink` the ranges that are still open, as if they ended at `time`.
  void copy_open_ranges(EventSink& sink, spool::Timestamp time) const;

  /// The records of the innermost `most` ranges that a thread has pushed, outermost first. Between
  /// windows they all have one time, and then the default domain's come first.
  std::vector<std::string_view> open_pushes(spool::StreamKey stream, size_t most) const;

  uint64_t surplus_ends() const { return surplus_ends_; }

  void serialize(Archive& archive);

 private:
  /// The open pushes of one thread in one domain.
  struct Stack {
    struct Push {
      spool::Timestamp time;
      uint32_t depth;
      uint32_t offset;
      uint32_t size;
      bool is_provisional = false;
      /// Zero until a provisional range is confirmed.
      spool::Timestamp confirmed_until = 0;

      bool is_unconfirmed() const { return is_provisional && confirmed_until == 0; }
    };
    int32_t tid = 0;
    std::vector<Push> pushes;
    /// Their records, one after the other. What follows the last is unused.
    std::string records;

    void serialize(Archive& archive) { archive(tid, pushes, records); }
    std::string_view record(const Push& push) const {
      return {records.data() + push.offset, push.size};
    }
  };

  struct StackKey {
    spool::StreamKey stream;
    uint32_t domain;
    auto operator<=>(const StackKey&) const = default;
  };

  /// A start or an end that waits for the other.
  struct Half {
    int32_t tid;
    spool::Timestamp time;
    std::string record;

    void serialize(Archive& archive) { archive(tid, time, record); }
  };
  /// The process and the range's id.
  using RangeKey = std::pair<uint32_t, uint32_t>;
  using Ends = std::vector<std::pair<RangeKey, Half>>;

  Stack& stack_of(StackKey key, int32_t tid);
  static void push(Stack& stack, const spool::NvtxRecord& head, std::string_view record);
  void close_top(uint32_t process, Stack& stack, spool::Timestamp time, uint32_t flags,
                 std::string_view closing);
  void abandon_top(uint32_t process, Stack& stack);
  static void rename_top(Stack& stack, std::string_view name);
  void amend_top(uint32_t process, Stack& stack, const spool::NvtxRecord& head,
                 std::string_view name);
  void end_thread(spool::StreamKey stream, spool::Timestamp time);
  bool try_end(RangeKey key, int32_t tid, spool::Timestamp time, std::string_view record);
  void copy_open(uint32_t first_process, uint32_t last_process, EventSink& sink,
                 spool::Timestamp time, uint32_t flags) const;

  EventSink& sink_;
  std::map<StackKey, Stack> stacks_;
  StackKey last_key_{};
  Stack* last_stack_ = nullptr;
  std::map<RangeKey, Half> starts_;
  /// Unmatched in this pass, and in the one before.
  Ends early_ends_;
  Ends overdue_ends_;
  uint64_t surplus_ends_ = 0;
};

}  // namespace gpuprof::record
