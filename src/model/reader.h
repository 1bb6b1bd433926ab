#pragma once

#include "base/pinned.h"
#include "model/trace.h"

namespace gpuprof {

inline constexpr Interval kAllTime{Nanos::min(), Nanos::max()};

/// Gives a trace's events in batches. This one has them in memory; storage has one for files.
class Reader : Pinned {
 public:
  explicit Reader(const Trace& trace) : trace_(trace) {}
  virtual ~Reader() = default;

  /// What the ids in a batch refer to. A scan of a file adds to it.
  const Trace& trace() const { return trace_; }

  /// Visits the kind's rows that touch `time`, in their order, one batch at a time.
  virtual void scan(const Kind& kind, Columns columns, Interval time, const BatchVisitor& visit);

  /// The columns that the source has and the kind does not declare.
  virtual std::span<const Field> extra_fields(const Kind& kind) {
    return trace_.table(kind).extra_fields();
  }

  /// After the last scan: names the processes and threads that were met, and notes what was left
  /// out.
  virtual void finish() {}

  /// True if the scans met what calls for a full check: see health/.
  virtual bool met_signs_of_damage() const { return false; }

 private:
  const Trace& trace_;
};

/// Events outside `time` are left out, unless it takes them to say which call and ranges the work
/// within belongs to. So a selection within it gives what it gives of the whole trace.
struct LoadWindow {
  Interval time = kAllTime;
  /// Of these kinds nothing is left out.
  Parts whole = {};
  /// Also fill Trace::whole.
  bool keeps_launches = false;
};

/// Fills the tables of `trace` with `wanted`. With a window, it must be the reader's own trace.
void load(Reader& reader, Trace& trace, const Parts& wanted, const LoadWindow& load_window);

}  // namespace gpuprof
