#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.h"
#include "inject/spool/process_status.h"
#include "inject/spool/records.h"

namespace gpuprof::spool {

struct StreamKey {
  /// The process's serial.
  uint32_t process;
  uint32_t stream;
  auto operator<=>(const StreamKey&) const = default;
};

/// Gets a thread's records in order, and a definition before any event that uses it. A record holds
/// at least its header; the rest is unchecked.
class Consumer {
 public:
  virtual ~Consumer() = default;

  /// Called when a process appears, when asked for by report_processes(), and when it has ended.
  virtual void on_process(const ProcessRecord& process) = 0;
  virtual void on_definition(uint32_t process, std::string_view record) = 0;
  virtual void on_window_edge(bool opens, Timestamp time) = 0;
  virtual void on_event(StreamKey stream, int32_t tid, std::string_view record) = 0;
  virtual void on_stream_end(StreamKey stream) = 0;

  /// Everything written before this pass began has been delivered, but for the ends of processes.
  virtual void on_pass_end() = 0;

  /// The rest of a chunk made no sense, as when the target has written over it.
  virtual void on_damage() = 0;

  /// Much has been read. A good moment to save state and call release().
  virtual void on_backlog() = 0;
};

/// A call that has begun and not returned.
struct BlockedCall {
  uint32_t process;
  int32_t tid;
  /// That of the record which it would have had.
  CallSource source;
  LibraryCallKind library_kind;
  uint32_t name;
  uint64_t correlation;
  Timestamp start;
};

/// Reads a spool while its writers run, or after they have died.
class Reader {
 public:
  /// `descriptor` is the spool's file, or negative.
  Reader(Spool spool, int descriptor) : spool_(spool), descriptor_(descriptor) {}

  /// Delivers what is new, and returns its size. Looking for dead processes costs system calls, so
  /// it is optional.
  size_t pass(Consumer& consumer, bool look_for_deaths);

  /// Delivers the current tallies of living processes.
  void report_processes(Consumer& consumer) const;

  /// Chunks are held until the consumer has saved what it made of them.
  bool has_releasable() const { return !read_chunks_.empty() || !ended_.empty(); }
  void release();

  std::vector<int32_t> living_pids() const;

  /// Those of the processes not yet seen to end. The record of such a call has not been delivered,
  /// since a thread writes it only after it has withdrawn the call.
  /// With `process`, those of that one, until it is released.
  std::vector<BlockedCall> blocked_calls(std::optional<uint32_t> process = std::nullopt) const;

  /// The records of processes that went on writing after they were taken for dead.
  uint64_t stray_records() const;

  /// Those that use CUPTI and have not yet served the flush request.
  std::vector<int32_t> pids_awaiting_flush(uint32_t request) const;
  /// True if a living process has graphics work on a GPU whose time it has yet to read.
  bool awaits_gpu_times() const;

  /// How far reading has come, so that another process can go on from there.
  void serialize(Archive& archive);

 private:
  struct Cursor {
    uint32_t sequence = 0;
    uint32_t offset = 0;
    std::string fragments;

    void serialize(Archive& archive) { archive(sequence, offset, fragments); }
  };

  struct ChunkView {
    StreamKey key;
    uint32_t sequence;
    uint32_t index;
    uint32_t progress;
    int32_t tid;
  };

  struct Writer {
    uint32_t slot = 0;
    ProcessIdentity identity;
    /// When it was seen to be gone, or zero.
    Timestamp gone_at = 0;
  };

  std::vector<ChunkView> snapshot(bool definitions) const;
  void admit_processes(Consumer& consumer);
  void find_deaths();
  void read_edges(Consumer& consumer);
  size_t read_chunks(const std::vector<ChunkView>& chunks, Consumer& consumer);
  bool read_records(const ChunkView& chunk, std::string_view bytes, Cursor& cursor,
                    Consumer& consumer);
  ProcessRecord describe(const Writer& writer) const;

  bool has_slot(uint32_t serial) const;
  void free_room_of_ended();

  Spool spool_;
  int descriptor_;
  uint32_t next_edge_ = 0;
  int stuck_passes_ = 0;
  std::map<StreamKey, Cursor> cursors_;
  /// By serial.
  std::map<uint32_t, Writer> living_;
  std::map<uint32_t, Writer> ended_;
  std::vector<uint32_t> read_chunks_;
  std::vector<StreamKey> ended_streams_;
};

}  // namespace gpuprof::spool
