#include "record/drain/flight_buffer.h"

namespace gpuprof::record {
namespace {

constexpr int kSegmentsPerLimit = 16;
constexpr int kSegmentsPerSpan = 8;

}  // namespace

std::string FlightBuffer::path_of(uint32_t segment) const {
  return fmt::format("{}/flight-{}", folder_, segment);
}

[[gnu::noinline]] void FlightBuffer::add(const Event& event) {
  const spool::Timestamp end = event.head.end;
  if (segments_.empty() || segments_.back().log.length() >= size_limit_ / kSegmentsPerLimit ||
      end - segments_.back().first_end > span_ / kSegmentsPerSpan) {
    uint64_t size = size_limit_ / kSegmentsPerLimit;
    for (Segment& segment : segments_) size += segment.log.flush();
    for (; !segments_.empty() && size > size_limit_; drop_oldest())
      size -= segments_.front().log.length();
    ++last_number_;
    segments_.push_back({last_number_, end, end, AppendLog(path_of(last_number_))});
  }
  segments_.back().last_end = std::max(segments_.back().last_end, end);
  event.append_to(segments_.back().log);
}

void FlightBuffer::drop_oldest() {
  forgotten_until_ = std::max(forgotten_until_, segments_.front().last_end + 1);
  segments_.front().log.remove();
  segments_.pop_front();
}

void FlightBuffer::forget_before(spool::Timestamp now) {
  while (!segments_.empty() && segments_.front().last_end < now - span_) drop_oldest();
}

void FlightBuffer::replay(EventSink& sink) const {
  for (const Segment& segment : segments_)
    segment.log.replay([&sink](std::string_view entry) { sink.add(Event::from_entry(entry)); });
}

void FlightBuffer::serialize(Archive& archive) {
  archive(last_number_, forgotten_until_, segments_);
  if (!archive.is_reading()) return;
  size_t forgotten = 0;
  for (size_t i = 0; i < segments_.size(); ++i) {
    segments_[i].log.set_path(path_of(segments_[i].number));
    // It was forgotten after the checkpoint.
    if (!path_exists(path_of(segments_[i].number))) forgotten = i + 1;
  }
  while (forgotten-- > 0) drop_oldest();
}

}  // namespace gpuprof::record
