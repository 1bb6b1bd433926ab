#pragma once

#include "events/graphics_calls.h"
#include "model/trace.h"

namespace gpuprof {

inline constexpr std::string_view kFrameName = "Frame";

/// Works out the frames from the presents, unless the file has them. Then adds a range for each
/// label, and for each frame of a process's main surface, so that all analyses see them.
void derive_graphics_events(Trace& trace);

/// Vulkan's, from the return of the call that began each to the call that ended it, and OpenGL's.
std::vector<GraphicsEvent> find_labels(const Trace& trace, const Kind& kind);

/// True for a label of a Vulkan queue, whose work is all that was submitted within it.
bool is_queue_label(const Trace& trace, const GraphicsEvent& label);

bool has_graphics(const Trace& trace);
/// True if it gives a graphics queue work then, and does not just make a device or a context.
bool draws(const Trace& trace, Interval during = {-kTimeLimit, kTimeLimit});
/// The domain of the frame's range: Vulkan or OpenGL.
std::string_view domain_of(const Trace& trace, const GraphicsFrame& frame);
/// True if it has a range besides those of labels and frames.
bool has_own_ranges(const Trace& trace);

/// Each surface's frames in order, and the surface with the most first.
std::vector<std::vector<GraphicsFrame>> frames_by_surface(const Trace& trace);

/// graphics_purpose() of a trace's names.
class GraphicsPurposes {
 public:
  explicit GraphicsPurposes(const Trace& trace) : trace_(trace) {}

  GraphicsPurpose operator()(StringId name) {
    return known_.get(name, [&] { return graphics_purpose(trace_.strings[name]); });
  }

 private:
  const Trace& trace_;
  DenseMap<StringId, GraphicsPurpose> known_;
};

}  // namespace gpuprof
