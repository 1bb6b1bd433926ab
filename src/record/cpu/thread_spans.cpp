#include "record/cpu/thread_spans.h"

namespace gpuprof::record {
namespace {

void add_span(EventSink& sink, const sampling::CpuEvent& change, spool::Timestamp end) {
  const CpuRecord record{.kind = change.kind, .cpu = change.cpu};
  sink.add({{change.time, std::max(change.time, end), change.process, change.tid},
            nullptr,
            bytes_of(record)});
}

}  // namespace

void ThreadSpans::add(const sampling::CpuEvent& change) {
  using enum sampling::CpuEvent::Kind;
  const auto [last, is_first] = open_.try_emplace({change.process, change.tid}, change);
  if (!is_first) add_span(sink_, std::exchange(last->second, change), change.time);
  if (change.kind != kExits && change.kind != kUntraced) return;
  add_span(sink_, change, change.time);
  open_.erase(last);
}

void ThreadSpans::copy_open_spans(EventSink& sink, spool::Timestamp known_until) const {
  for (auto [thread, change] : open_) {
    add_span(sink, change, known_until);
    change.time = known_until;
    change.kind = sampling::CpuEvent::Kind::kUntraced;
    add_span(sink, change, known_until);
  }
}

}  // namespace gpuprof::record
