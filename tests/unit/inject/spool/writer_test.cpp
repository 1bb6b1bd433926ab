#include "inject/spool/writer.h"

#include <gtest/gtest.h>

#include <numeric>
#include <thread>

#include "record/drain/spool_reader.h"
#include "record/recovery/spool_file.h"

namespace gpuprof::spool {
namespace {

/// Keeps what a Reader delivers.
struct Delivered final : Consumer {
  void on_process(const ProcessRecord& process) override { tallies = process.tallies; }
  void on_definition(uint32_t /*process*/, std::string_view record) override {
    texts.emplace_back(record.substr(sizeof(NameRecord)));
  }
  void on_event(StreamKey /*stream*/, int32_t tid, std::string_view record) override {
    keys[tid].push_back(peek<NvtxRecord>(record)->key);
    texts.emplace_back(record.substr(sizeof(NvtxRecord)));
  }
  void on_stream_end(StreamKey /*stream*/) override { ++ended_streams; }
  void on_damage() override { ADD_FAILURE() << "a chunk made no sense"; }
  void on_window_edge(bool /*opens*/, Timestamp /*time*/) override {}
  void on_pass_end() override {}
  void on_backlog() override {}

  /// By thread.
  std::map<int32_t, std::vector<uint32_t>> keys;
  std::vector<std::string> texts;
  decltype(ProcessRecord::tallies) tallies{};
  int ended_streams = 0;
};

class Spooling : public testing::Test {
 protected:
  using Texts = std::vector<std::string>;

  static constexpr uint32_t kChunks = 16;
  /// One chunk in 16 is kept for definitions.
  static constexpr uint32_t kChunksForEvents = 15;
  static constexpr uint32_t kMarksInChunk = kChunkSize / sizeof(NvtxRecord);

  // With the reader long silent, a writer that finds no room drops at once.
  Spooling() { file.header().heartbeat = read_clock() - 60 * kSecond; }

  StreamWriter stream_of(int32_t tid) { return {producer, producer.new_stream(), tid}; }

  static bool mark(StreamWriter& writer, uint32_t key, std::string_view text = {}) {
    NvtxRecord record{};
    record.key = key;
    return writer.write(RecordType::kMark, record, text);
  }

  /// Writes the keys from `first` on, and returns how many found room.
  static uint32_t mark_many(StreamWriter& writer, uint32_t first, uint32_t count) {
    uint32_t written = 0;
    for (uint32_t key = first; key < first + count; ++key) written += mark(writer, key) ? 1 : 0;
    return written;
  }

  bool define(std::string_view name) {
    return definitions.write(RecordType::kString, NameRecord{}, name);
  }

  static std::vector<uint32_t> keys_below(uint32_t count) {
    std::vector<uint32_t> keys(count);
    std::iota(keys.begin(), keys.end(), 0);
    return keys;
  }

  void read() {
    reader.pass(got, false);
    reader.report_processes(got);
  }

  ScratchFolder folder;
  record::SpoolFile file{folder / ".", uint64_t{kChunks} * kChunkSize, {}};
  std::array<std::atomic<bool>, kChunks> is_paged_in{};
  Producer producer{file.spool(), file.path().c_str(), {.start_ticks = 1}, is_paged_in.data()};
  StreamWriter definitions{producer, kDefinitionStream, 0, Priority::kHigh};
  StreamWriter events = stream_of(1);
  Reader reader{file.spool(), -1};
  Delivered got;
};

TEST_F(Spooling, EachThreadKeepsItsOrderAcrossChunks) {
  StreamWriter other = stream_of(2);
  for (uint32_t key = 0; key < 3 * kMarksInChunk; ++key)
    ASSERT_TRUE(mark(events, key) && mark(other, key));
  other.finish();
  read();
  EXPECT_EQ(got.keys[1], keys_below(3 * kMarksInChunk));
  EXPECT_EQ(got.keys[2], keys_below(3 * kMarksInChunk));
  EXPECT_EQ(got.ended_streams, 1);
}

TEST_F(Spooling, APassDeliversOnlyWhatIsNewWithDefinitionsFirst) {
  mark(events, 0, "first");
  read();
  mark(events, 1, "second");
  define("name");
  read();
  read();
  EXPECT_EQ(got.texts, (Texts{"first", "name", "second"}));
}

TEST_F(Spooling, RecordsLargerThanAChunkArriveWhole) {
  constexpr size_t kFillsChunk = kChunkSize - sizeof(NvtxRecord);
  Texts texts;
  for (const size_t size :
       {size_t{1}, kFillsChunk, kFillsChunk + 1, 3 * kChunkSize + 5, size_t{2}}) {
    std::string& text = texts.emplace_back();
    while (text.size() < size) text += static_cast<char>(text.size() % 251);
    ASSERT_TRUE(mark(events, 0, text));
  }
  read();
  EXPECT_TRUE(got.texts == texts);
}

TEST_F(Spooling, ARecordOverTheLimitIsCounted) {
  EXPECT_FALSE(mark(events, 0, std::string(kMaxRecordSize, 'x')));
  read();
  EXPECT_EQ(got.texts, Texts{});
  EXPECT_EQ(got.tallies[kOversizedEvents], 1U);
}

TEST_F(Spooling, AFullSpoolCountsItsDropsAndStillTakesNames) {
  constexpr uint32_t kRoom = kChunksForEvents * kMarksInChunk;
  EXPECT_EQ(mark_many(events, 0, kRoom + 100), kRoom);
  EXPECT_TRUE(define("name"));
  read();
  EXPECT_EQ(got.keys[1], keys_below(kRoom));
  EXPECT_EQ(got.texts.front(), "name");
  EXPECT_EQ(got.tallies[kDroppedEvents], 100U);
}

TEST_F(Spooling, ALargeRecordThatRunsOutOfRoomLeavesNoPart) {
  EXPECT_FALSE(mark(events, 0, std::string(kChunks * kChunkSize, 'x')));
  read();
  reader.release();
  const std::string next(2 * kChunkSize, 'y');
  EXPECT_TRUE(mark(events, 1, next));
  read();
  EXPECT_TRUE(got.texts == Texts{next});
  EXPECT_EQ(got.tallies[kDroppedEvents], 1U);
}

TEST_F(Spooling, RoomComesBackOnReleaseAndNotOnReading) {
  constexpr uint32_t kRoom = kChunksForEvents * kMarksInChunk;
  for (uint32_t round = 0; round < 3; ++round) {
    EXPECT_EQ(mark_many(events, round * kRoom, kRoom + 1), kRoom);
    read();
    EXPECT_FALSE(mark(events, 0));
    reader.release();
  }
  EXPECT_EQ(got.keys[1], keys_below(3 * kRoom));
}

TEST_F(Spooling, AReusedLowChunkIsReadAfterTheHigherOneBeforeIt) {
  mark_many(events, 0, kMarksInChunk + 1);
  read();
  reader.release();
  mark_many(events, kMarksInChunk + 1, kMarksInChunk);
  read();
  EXPECT_EQ(file.header().chunk_limit, 2U);
  EXPECT_EQ(got.keys[1], keys_below(2 * kMarksInChunk + 1));
}

TEST_F(Spooling, AWriterWaitsForAReaderThatIsAtWork) {
  constexpr uint32_t kCount = 4 * kChunks * kMarksInChunk;
  file.header().heartbeat = read_clock();
  std::atomic<bool> is_done = false;
  std::jthread writer([&] {
    mark_many(events, 0, kCount);
    is_done = true;
  });
  while (!is_done) {
    file.header().heartbeat = read_clock();
    read();
    reader.release();
  }
  read();
  EXPECT_EQ(got.keys[1], keys_below(kCount));
}

}  // namespace
}  // namespace gpuprof::spool
