#pragma once

#include <string>
#include <vector>

#include "analysis/diagnosis/diagnosis.h"
#include "output/viewer/slice_names.h"

namespace gpuprof::output {

/// The timeline as the page shows it: GPUs and then processes, each with rows, and each row with
/// lanes whose slices are in order and apart. So the page finds any moment by binary search.
struct Layout {
  struct Box {
    Interval time;
    uint32_t name;
    /// Null in a GPU's row of busy and idle time.
    const Slice* slice;
  };

  struct Row {
    /// The title of its thread, if it has one.
    std::string owner;
    std::string title;
    /// "activity", "copies" (which repeats those of the streams), "stream", or a slice category.
    std::string_view kind;
    /// Lane i has the boxes from edges[i] to edges[i + 1] - 1.
    std::vector<uint32_t> edges;
  };

  struct Group {
    std::string title;
    std::string subtitle;
    bool is_gpu = false;
    /// Into Diagnosis::gpus.
    std::optional<size_t> account = std::nullopt;
    std::vector<Row> rows = {};
    std::vector<const CounterTrack*> counters = {};
  };

  std::vector<Group> groups;
  std::vector<Box> boxes;
  /// What the boxes point to, so a layout may be moved but not copied.
  std::vector<std::vector<Slice>> slices;
};

/// Takes the timeline's rows. The result points into the rest of it.
Layout lay_out_page(const Trace& trace, Timeline& timeline, const analysis::Diagnosis& diagnosis,
                    SliceNames& names);

}  // namespace gpuprof::output
