#include "output/viewer/layout.h"

#include "output/timeline/lanes.h"

namespace gpuprof::output {
namespace {

using Boxes = std::vector<Layout::Box>;
constexpr std::pair<int, std::string_view> kStreamRow{0, "stream"};

/// A thread or stream with its lanes joined again, and its slices by kind.
struct JoinedTrack {
  const Track* track;
  /// By their depth and the viewer's name for the kind of row.
  std::map<std::pair<int, std::string_view>, Boxes> rows = {};
};

class PageArranger {
 public:
  PageArranger(const Trace& trace, Timeline& timeline, SliceNames& names)
      : trace_(trace), timeline_(timeline), names_(names), tracks_(timeline.groups.size()) {
    join_tracks(std::exchange(timeline.rows, {}));
    for (uint32_t i = 0; i < timeline.groups.size(); ++i)
      groups_[timeline.groups[i].gpu].push_back(i);
    for (const CounterTrack& counter : timeline.counters) {
      if (!counter.samples.empty()) counters_[counter.group].push_back(&counter);
    }
  }

  Layout arrange(const analysis::Diagnosis& diagnosis) && {
    put_blamed_threads_first(diagnosis);
    IdVector<GpuId, char> has_account(trace_.gpus.size());
    for (size_t i = 0; i < diagnosis.gpus.size(); ++i) {
      const analysis::GpuAccount& account = diagnosis.gpus[i];
      has_account[account.gpu] = 1;
      start_gpu(account.gpu, account.rank).account = i;
      add_activity(account);
      add_gpu_tracks(account.gpu);
    }
    for (const GpuId gpu : trace_.gpus.ids()) {
      if (has_account[gpu] != 0) continue;
      start_gpu(gpu, std::nullopt);
      add_gpu_tracks(gpu);
    }
    for (const uint32_t group : groups_[kNone<GpuId>]) {
      layout_.groups.push_back(
          {timeline_.groups[group].name, "", timeline_.groups[group].has_queues});
      add_tracks(group, "");
    }
    std::erase_if(layout_.groups, [](const Layout::Group& group) {
      return group.rows.empty() && group.counters.empty();
    });
    return std::move(layout_);
  }

 private:
  void join_tracks(const std::vector<SliceRow>& packed) {
    size_t count = 0;
    for (const SliceRow& row : packed) {
      count += row.size();
      const Track& first = timeline_.tracks[row.first_track];
      auto& rows = tracks_[first.group].emplace_back(JoinedTrack{&first}).rows;
      for (const Slice& slice : layout_.slices.emplace_back(mapped(row, std::identity())))
        rows[slice.is_op() ? kStreamRow : std::pair(slice.style().depth, slice.style().category)]
            .push_back({slice.time, names_.of_slice(slice), &slice});
    }
    layout_.boxes.reserve(count);
  }

  /// Those that kept a GPU waiting are what the reader came to see.
  void put_blamed_threads_first(const analysis::Diagnosis& diagnosis) {
    IdVector<ThreadId, Nanos> blame(trace_.threads.size());
    for (const analysis::GpuAccount& account : diagnosis.gpus) {
      for (const analysis::IdleStretch& stretch : account.idle) {
        if (stretch.thread != kNone<ThreadId>) blame[stretch.thread] += stretch.time.duration();
      }
    }
    const auto blame_of = [&](const JoinedTrack& joined) {
      return joined.track->thread == kNone<ThreadId> ? Nanos(0) : blame[joined.track->thread];
    };
    for (std::vector<JoinedTrack>& tracks : tracks_) sort_largest_first(tracks, blame_of);
  }

  Layout::Group& start_gpu(GpuId id, std::optional<int64_t> rank) {
    const Gpu& gpu = trace_.gpus[id];
    return layout_.groups.emplace_back(Layout::Group{
        fmt::format("GPU {}{}", gpu.number, rank ? fmt::format(", rank {}", *rank) : ""), gpu.name,
        true});
  }

  /// As in busy_by_kind, a moment with several kinds of work goes to the first of them.
  void add_activity(const analysis::GpuAccount& account) {
    const analysis::Utilization& use = account.use;
    const std::array<analysis::IntervalSet, analysis::kBusyKinds.size()> busy = {
        use.compute, analysis::difference_of(use.communication, use.compute),
        analysis::difference_of(analysis::difference_of(use.copy, use.compute), use.communication)};
    Boxes boxes;
    for (size_t kind = 0; kind < busy.size(); ++kind) {
      const uint32_t name = names_.of_busy(analysis::kBusyKinds.at(kind));
      for (const Interval time : busy.at(kind)) boxes.push_back({time, name, nullptr});
    }
    for (const analysis::IdleStretch& stretch : account.idle)
      boxes.push_back({stretch.time, names_.of_idle(stretch), nullptr});
    std::erase_if(boxes, [](const Layout::Box& box) { return box.time.duration() == Nanos(0); });
    add_row("Busy and idle", "activity", std::move(boxes));
  }

  void add_gpu_tracks(GpuId gpu) {
    const std::vector<uint32_t>& groups = groups_[gpu];
    Boxes copies;
    size_t processes = 0;
    for (const uint32_t group : groups) {
      processes += tracks_[group].empty() ? 0 : 1;
      for (JoinedTrack& track : tracks_[group])
        append(copies,
               filtered(track.rows[kStreamRow], [](auto& box) { return box.slice->is(kCopy); }));
    }
    add_row("Copies", "copies", std::move(copies));
    for (const uint32_t group : groups) {
      const ProcessId process = timeline_.groups[group].process;
      const bool needs_pid = processes > 1 && process != kNone<ProcessId>;
      add_tracks(group, needs_pid ? fmt::format(" [{}]", trace_.processes[process].pid) : "");
    }
  }

  void add_tracks(uint32_t group, const std::string& suffix) {
    for (JoinedTrack& track : tracks_[group]) {
      for (auto& [kind, boxes] : track.rows)
        add_row(track.track->name + suffix, kind.second, std::move(boxes), track.track->thread);
    }
    append(layout_.groups.back().counters, counters_[group]);
  }

  /// Outer slices come first and take the lowest free lane, so a nested slice's lane is its depth.
  void add_row(std::string title, std::string_view kind, Boxes boxes,
               ThreadId thread = kNone<ThreadId>) {
    if (boxes.empty()) return;
    sort_with(boxes, [](auto& a, auto& b) { return outer_first(a.time, b.time); });
    FlatLanes placer;
    std::vector<Boxes> lanes;
    for (const Layout::Box& box : boxes) {
      const uint32_t lane = placer.place(box.time);
      if (lane == lanes.size()) lanes.emplace_back();
      lanes[lane].push_back(box);
    }
    Layout::Row row{thread == kNone<ThreadId> ? "" : thread_title(trace_, thread),
                    std::move(title),
                    kind,
                    {static_cast<uint32_t>(layout_.boxes.size())}};
    for (const Boxes& lane : lanes) {
      append(layout_.boxes, lane);
      row.edges.push_back(layout_.boxes.size());
    }
    layout_.groups.back().rows.push_back(std::move(row));
  }

  const Trace& trace_;
  const Timeline& timeline_;
  SliceNames& names_;
  /// For each of the timeline's groups.
  std::vector<std::vector<JoinedTrack>> tracks_;
  std::map<uint32_t, std::vector<const CounterTrack*>> counters_;
  std::map<GpuId, std::vector<uint32_t>> groups_;
  Layout layout_;
};

}  // namespace

Layout lay_out_page(const Trace& trace, Timeline& timeline, const analysis::Diagnosis& diagnosis,
                    SliceNames& names) {
  return PageArranger(trace, timeline, names).arrange(diagnosis);
}

}  // namespace gpuprof::output
