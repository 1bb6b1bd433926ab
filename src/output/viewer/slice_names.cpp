#include "output/viewer/slice_names.h"

#include "analysis/kernels/kernel_traits.h"
#include "base/json/json.h"
#include "base/text/text.h"
#include "model/names/names.h"

namespace gpuprof::output {

namespace {

/// As in the findings, what lies within a region that launches nothing is only its detail.
std::string_view place_name(const analysis::RegionTree& tree, analysis::RegionId region) {
  for (analysis::RegionId parent = tree.regions[region].parent;
       parent != analysis::kRootRegion && tree.regions[parent].total.time == Nanos(0);
       parent = tree.regions[parent].parent)
    region = parent;
  return tree.name(region);
}

}  // namespace

uint32_t SliceNames::of_slice(const Slice& slice) {
  const Trace& trace = analysis_.trace();
  const auto category = uint32_t{slice.source};
  const StringId name = slice_name(trace, slice);
  const int64_t state =
      slice.is(kPythonSample)
          ? trace.table(kPythonSample).get(kPythonSample.find("state"), slice.index)
          : 0;
  return of_slices_.get({category | static_cast<uint32_t>(state) << 16, index_of(name)}, [&] {
    const std::string_view text = trace.strings[name];
    if (slice.is(kPythonSample))
      return add(slice.style().category, text, kPythonStates.label(state));
    if (&slice.kind() == &kRange) {
      const std::string folded = fold_pytorch_ids(text);
      return add(slice.style().category, folded, fold_numbers(folded));
    }
    if (slice.kind().shape == Shape::kQueueWork)
      return add(slice.style().category, text,
                 label_of(trace, slice) != StringId{} ? fold_numbers(text) : "");
    const bool communicates = slice.is_op() && trace.communicates(name);
    if (communicates) return add(slice.style().category, text, "communication");
    return add(slice.style().category, text,
               slice.is(kKernel) ? analysis::infer_kernel_traits(text).kind.value_or("") : "");
  });
}

uint32_t SliceNames::of_idle(const analysis::IdleStretch& stretch) {
  const auto cause = static_cast<uint32_t>(stretch.cause);
  return of_stretches_.get({cause, index_of(stretch.call), index_of(stretch.region)}, [&] {
    std::string text(analysis::kIdleCauses.at(cause).label);
    if (stretch.region != analysis::kRootRegion)
      text += fmt::format(" in \"{}\"", place_name(analysis_.regions(), stretch.region));
    if (stretch.call != StringId{})
      text += fmt::format(" ({})", analysis_.trace().strings[stretch.call]);
    return add("idle", text, analysis::kIdleCauses.at(cause).key);
  });
}

uint32_t SliceNames::add(std::string_view category, std::string_view text,
                         std::string_view family) {
  return names_.insert({texts_.intern(category), texts_.intern(text), texts_.intern(family)});
}

Json SliceNames::json() const {
  return json_array(names_.keys(), [&](const Name& name) {
    const std::string_view text = texts_[name.text];
    Json json = {
        {"category", texts_[name.category]}, {"text", text}, {"family", texts_[name.family]}};
    if (texts_[name.category] == "cuda") json["label"] = short_signature(text);
    return json;
  });
}

std::string short_signature(std::string_view name) {
  constexpr size_t kWidth = 80;
  return shorten_signature(printable(name), kWidth);
}

}  // namespace gpuprof::output
