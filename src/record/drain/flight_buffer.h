#pragma once

#include <deque>
#include <string>

#include "record/drain/event.h"

namespace gpuprof::record {

/// The recent past, in a few files of which the oldest is deleted as time moves on.
class FlightBuffer final : public EventSink {
 public:
  FlightBuffer(std::string folder, int64_t span, uint64_t size_limit)
      : folder_(std::move(folder)), span_(span), size_limit_(size_limit) {}

  void add(const Event& event) override;
  void forget_before(spool::Timestamp now);

  /// Where a snapshot taken at `now` starts: a span earlier, unless the size limit has cut into it.
  spool::Timestamp start_for(spool::Timestamp now) const {
    return std::max(now - span_, forgotten_until_);
  }

  void replay(EventSink& sink) const;

  void serialize(Archive& archive);

 private:
  struct Segment {
    uint32_t number;
    spool::Timestamp first_end;
    spool::Timestamp last_end;
    AppendLog log;

    void serialize(Archive& archive) { archive(number, first_end, last_end, log); }
  };

  std::string path_of(uint32_t segment) const;
  void drop_oldest();

  std::string folder_;
  int64_t span_;
  uint64_t size_limit_;
  std::deque<Segment> segments_;
  uint32_t last_number_ = 0;
  spool::Timestamp forgotten_until_ = 0;
};

}  // namespace gpuprof::record
