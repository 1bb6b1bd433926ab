#include "record/drain/range_matcher.h"

#include <span>

#include "base/containers/sorting.h"

namespace gpuprof::record {
namespace {

std::string_view if_informative(std::string_view closing) {
  return closing.size() > sizeof(spool::NvtxRecord) ? closing : std::string_view();
}

uint32_t flags_for(std::string_view push, uint32_t flags) {
  const auto head = spool::peek<spool::NvtxRecord>(push);
  const bool may_stay_open = head && (head->flags & spool::NvtxRecord::kMayStayOpen) != 0;
  return may_stay_open ? flags & ~uint32_t{kLeftOpen} : flags;
}

}  // namespace

RangeMatcher::Stack& RangeMatcher::stack_of(StackKey key, int32_t tid) {
  if (last_stack_ == nullptr || key != last_key_) {
    last_key_ = key;
    last_stack_ = &stacks_[key];
    last_stack_->tid = tid;
  }
  return *last_stack_;
}

void RangeMatcher::push(Stack& stack, const spool::NvtxRecord& head, std::string_view record) {
  const uint32_t offset =
      stack.pushes.empty() ? 0 : stack.pushes.back().offset + stack.pushes.back().size;
  if (stack.records.size() < offset + record.size())
    stack.records.resize(2 * (offset + record.size()));
  record.copy(&stack.records[offset], record.size());
  stack.pushes.emplace_back() = {head.time, head.key, offset, static_cast<uint32_t>(record.size())};
}

void RangeMatcher::close_top(uint32_t process, Stack& stack, spool::Timestamp time, uint32_t flags,
                             std::string_view closing) {
  const Stack::Push& top = stack.pushes.back();
  sink_.add({{top.time, std::max(top.time, time), process, stack.tid, stack.tid, flags},
             &kRange,
             stack.record(top),
             closing});
  stack.pushes.pop_back();
}

void RangeMatcher::add(spool::StreamKey stream, int32_t tid, const spool::NvtxRecord& head,
                       std::string_view record) {
  const spool::RecordType type = head.header.type;
  const RangeKey key{stream.process, head.key};
  if (type == spool::RecordType::kStart) {
    starts_[key] = {tid, head.time, std::string(record)};
    return;
  }
  if (type == spool::RecordType::kEnd) {
    if (!try_end(key, tid, head.time, record))
      early_ends_.push_back({key, {tid, head.time, std::string(record)}});
    return;
  }
  if ((head.flags & spool::NvtxRecord::kEndsWithThread) != 0) [[unlikely]]
    return end_thread(stream, head.time);
  Stack& stack = stack_of({stream, head.domain}, tid);
  constexpr uint32_t kAmendments = spool::NvtxRecord::kMakesProvisional |
                                   spool::NvtxRecord::kConfirms | spool::NvtxRecord::kAbandons;
  if ((head.flags & kAmendments) != 0) [[unlikely]]
    return amend_top(stream.process, stack, head, record.substr(sizeof head));
  const bool is_push = type == spool::RecordType::kPush;
  // Anything still open this deep has had its pop dropped.
  const uint64_t lost_from = uint64_t{head.key} + (is_push ? 0 : 1);
  while (!stack.pushes.empty() && stack.pushes.back().depth >= lost_from)
    close_top(stream.process, stack, head.time, kLeftOpen, {});
  if (is_push) {
    push(stack, head, record);
  } else if (!stack.pushes.empty() && stack.pushes.back().depth == head.key) {
    if ((head.flags & spool::NvtxRecord::kDiscards) != 0) return stack.pushes.pop_back();
    close_top(stream.process, stack, head.time, 0, if_informative(record));
  }
}

void RangeMatcher::abandon_top(uint32_t process, Stack& stack) {
  if (stack.pushes.back().is_unconfirmed()) return stack.pushes.pop_back();
  close_top(process, stack, stack.pushes.back().confirmed_until, 0, {});
}

/// A provisional range has nothing but its name after its head.
void RangeMatcher::rename_top(Stack& stack, std::string_view name) {
  Stack::Push& top = stack.pushes.back();
  stack.records.resize(top.offset + sizeof(spool::NvtxRecord));
  stack.records += name;
  top.size = static_cast<uint32_t>(stack.records.size() - top.offset);
}

[[gnu::noinline]] void RangeMatcher::amend_top(uint32_t process, Stack& stack,
                                               const spool::NvtxRecord& head,
                                               std::string_view name) {
  while (!stack.pushes.empty() && stack.pushes.back().depth > head.key)
    close_top(process, stack, head.time, kLeftOpen, {});
  if (stack.pushes.empty() || stack.pushes.back().depth != head.key) return;
  if (!name.empty()) rename_top(stack, name);
  stack.pushes.back().is_provisional = true;
  if ((head.flags & spool::NvtxRecord::kConfirms) != 0)
    stack.pushes.back().confirmed_until = head.time;
  if ((head.flags & spool::NvtxRecord::kAbandons) != 0) abandon_top(process, stack);
}

// Not its start/end ranges, which another thread may still end.
[[gnu::noinline]] void RangeMatcher::end_thread(spool::StreamKey stream, spool::Timestamp time) {
  for (auto at = stacks_.lower_bound({stream, 0});
       at != stacks_.end() && at->first.stream == stream; ++at) {
    Stack& stack = at->second;
    for (bool is_innermost = true; !stack.pushes.empty(); is_innermost = false) {
      const Stack::Push& top = stack.pushes.back();
      top.is_unconfirmed() || (top.is_provisional && is_innermost)
          ? abandon_top(stream.process, stack)
          : close_top(stream.process, stack, time, flags_for(stack.record(top), kLeftOpen), {});
    }
  }
}

[[gnu::noinline]] bool RangeMatcher::try_end(RangeKey key, int32_t tid, spool::Timestamp time,
                                             std::string_view record) {
  const auto found = starts_.find(key);
  if (found == starts_.end()) return false;
  const Half& start = found->second;
  sink_.add({{start.time, std::max(start.time, time), key.first, start.tid, tid, 0},
             &kRange,
             start.record,
             if_informative(record)});
  starts_.erase(found);
  return true;
}

// A start is written before its end, so it has come by the end of the next pass, or never will.
void RangeMatcher::end_pass() {
  for (Ends* ends : {&overdue_ends_, &early_ends_}) {
    std::erase_if(*ends, [this](const auto& end) {
      return try_end(end.first, end.second.tid, end.second.time, end.second.record);
    });
  }
  surplus_ends_ += overdue_ends_.size();
  overdue_ends_ = std::exchange(early_ends_, {});
}

void RangeMatcher::end_stream(spool::StreamKey stream) {
  last_stack_ = nullptr;
  for (auto at = stacks_.lower_bound({stream, 0});
       at != stacks_.end() && at->first.stream == stream;) {
    at = at->second.pushes.empty() ? stacks_.erase(at) : std::next(at);
  }
}

// Innermost first, as if they had been popped; RangeIndex relies on that to order ranges with equal
// times.
void RangeMatcher::copy_open(uint32_t first_process, uint32_t last_process, EventSink& sink,
                             spool::Timestamp time, uint32_t flags) const {
  std::vector<Event> open;
  const auto note = [&](uint32_t process, int32_t tid, spool::Timestamp start,
                        std::string_view record) {
    open.push_back({{start, std::max(start, time), process, tid, tid, flags_for(record, flags)},
                    &kRange,
                    record});
  };
  for (auto at = starts_.lower_bound({first_process, 0});
       at != starts_.end() && at->first.first <= last_process; ++at) {
    note(at->first.first, at->second.tid, at->second.time, at->second.record);
  }
  for (auto at = stacks_.lower_bound({{first_process, 0}, 0});
       at != stacks_.end() && at->first.stream.process <= last_process; ++at) {
    for (const Stack::Push& push : at->second.pushes) {
      if (push.is_unconfirmed()) continue;
      note(at->first.stream.process, at->second.tid, push.time, at->second.record(push));
      // With a range open within it, it was cut short like any other.
      if (push.is_provisional && flags == kLeftOpen && &push == &at->second.pushes.back()) {
        open.back().head.end = std::max(push.time, push.confirmed_until);
        open.back().head.flags = 0;
      }
    }
  }
  sort_by(open, [](const Event& event) { return event.head.start; });
  std::for_each(open.rbegin(), open.rend(), [&sink](const Event& event) { sink.add(event); });
}

void RangeMatcher::end_process(uint32_t process, spool::Timestamp time) {
  copy_open(process, process, sink_, time, kLeftOpen);
  last_stack_ = nullptr;
  stacks_.erase(stacks_.lower_bound({{process, 0}, 0}),
                stacks_.upper_bound({{process, UINT32_MAX}, UINT32_MAX}));
  starts_.erase(starts_.lower_bound({process, 0}), starts_.upper_bound({process, UINT32_MAX}));
}

std::vector<std::string_view> RangeMatcher::open_pushes(spool::StreamKey stream,
                                                        size_t most) const {
  std::vector<std::pair<spool::Timestamp, std::string_view>> open;
  for (auto at = stacks_.lower_bound({stream, 0});
       at != stacks_.end() && at->first.stream == stream; ++at) {
    const std::span pushes(at->second.pushes);
    for (const Stack::Push& push : pushes.last(std::min(most, pushes.size())))
      open.emplace_back(push.time, at->second.record(push));
  }
  sort_by(open, [](const auto& push) { return push.first; });
  return mapped(std::span(open).last(std::min(most, open.size())),
                [](auto& push) { return push.second; });
}

void RangeMatcher::copy_open_ranges(EventSink& sink, spool::Timestamp time) const {
  copy_open(0, UINT32_MAX, sink, time, kClippedAtEnd);
}

void RangeMatcher::serialize(Archive& archive) {
  archive(stacks_, starts_, early_ends_, overdue_ends_, surplus_ends_);
}

}  // namespace gpuprof::record
