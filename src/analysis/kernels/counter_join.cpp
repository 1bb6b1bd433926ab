#include "analysis/kernels/counter_join.h"

#include <set>

#include "base/text/text.h"
#include "model/names/signatures.h"

namespace gpuprof::analysis {
namespace {

constexpr std::string_view kCountersFormat = "Nsight Compute";

/// The words of a kernel's name, without what the demanglers of GCC and NVIDIA spell differently.
/// Each namespace ends in a colon.
std::vector<std::string> comparable_words(std::string_view name) {
  // NVIDIA writes 4 as (int)4, and a template's parameters as T1, T2 and so on. So of all that is
  // in parentheses, only a plain kernel's own parameters count.
  const int deepest = without_parameters(name).ends_with('>') ? 0 : 1;
  std::vector<std::string> words;
  int depth = 0;
  bool is_instance = false;
  for (size_t at = 0; at < name.size();) {
    const size_t end =
        std::find_if_not(name.begin() + at, name.end(), is_identifier_character) - name.begin();
    if (end == at) {
      const char sign = name[at++];
      // GCC's {lambda()#2} is NVIDIA's [lambda() (instance 2)].
      if (sign == '(' && name.substr(at).starts_with("instance ")) is_instance = true;
      if (sign == '(' && !is_instance) ++depth;
      if (sign == ')' && !std::exchange(is_instance, false)) --depth;
      if (depth <= deepest && (sign == '*' || sign == '-')) words.emplace_back(1, sign);
      continue;
    }
    std::string word(name.substr(at, end - at));
    at = end;
    if (depth > deepest) continue;
    if (is_digit(word[0])) word.resize(word.find_last_not_of("ul") + 1);
    if (word == "true" || word == "false") word = word == "true" ? "1" : "0";
    if (name.substr(at).starts_with("::")) word += ':';
    if (!is_one_of(word,
                   {"void", "const", "anonymous", "namespace", "unnamed", "unnamed:", "instance"}))
      words.push_back(std::move(word));
  }
  return words;
}

/// ncu leaves out some namespaces.
bool is_shortening_of(std::string_view measured, std::string_view traced) {
  const std::vector<std::string> words = comparable_words(measured);
  size_t matched = 0;
  for (const std::string& word : comparable_words(traced)) {
    if (matched < words.size() && word == words[matched]) {
      ++matched;
    } else if (!word.ends_with(':')) {
      return false;
    }
  }
  return matched == words.size();
}

/// Finds which kernel of a trace was measured.
class TracedKernels {
 public:
  struct Entry {
    std::string_view text;
    std::string_view base;
    std::set<std::string_view> symbols;
    std::set<LaunchShape> shapes;
    std::set<GpuId> gpus;
  };

  explicit TracedKernels(const Trace& trace) {
    for (const Kernel& kernel : trace.kernels) {
      Entry& entry = entries_[kernel.name];
      if (entry.shapes.empty()) {
        entry.text = trace.strings[kernel.name];
        entry.base = kernel_base_name(entry.text);
      }
      entry.symbols.insert(trace.strings[kernel.mangled_name]);
      entry.shapes.insert(shape_of(kernel));
      entry.gpus.insert(trace.streams[kernel.stream].gpu);
    }
  }

  /// Several if neither the name nor the shape tells them apart.
  std::vector<const Entry*> find(const KernelCounters& counters) const {
    const std::string name = demangle(counters.name);
    const std::string_view base = kernel_base_name(name);
    std::vector<const Entry*> exact;
    std::vector<const Entry*> alike;
    for (const auto& [id, entry] : entries_) {
      if (entry.text == name || entry.symbols.contains(counters.name)) exact.push_back(&entry);
      if (entry.base != base) continue;
      // Either side may have a bare name.
      if (name == base || entry.text == base || is_shortening_of(name, entry.text))
        alike.push_back(&entry);
    }
    if (!exact.empty()) return exact;
    const auto same_shape = filtered(
        alike, [&](const Entry* entry) { return entry->shapes.contains(shape_of(counters)); });
    return same_shape.empty() ? alike : same_shape;
  }

 private:
  std::map<StringId, Entry> entries_;
};

std::vector<KernelCounters> typical_launches(std::vector<KernelCounters> launches) {
  std::map<std::tuple<std::string, std::string, LaunchShape>, std::vector<KernelCounters*>> groups;
  for (KernelCounters& launch : launches)
    groups[{launch.name, launch.gpu.name, shape_of(launch)}].push_back(&launch);
  std::vector<KernelCounters> typical;
  for (auto& [key, group] : groups) {
    // Files of one kernel may have been collected with fewer sections.
    size_t most = 0;
    for (const KernelCounters* launch : group) most = std::max(most, launch->metrics.size());
    auto full = filtered(group, [most](auto* one) { return one->metrics.size() * 10 >= most * 9; });
    sort_by(full, [](const KernelCounters* launch) { return launch->seconds(); });
    typical.push_back(std::move(*full[full.size() / 2]));
    typical.back().launches = group.size();
  }
  sort_largest_first(typical, [](const KernelCounters& launch) { return launch.seconds(); });
  return typical;
}

bool is_other_model(const Gpu& a, const Gpu& b) {
  // Newer drivers put NVIDIA before the same name.
  if (!a.name.empty() && !b.name.empty())
    return !a.name.ends_with(b.name) && !b.name.ends_with(a.name);
  return a.compute_major != 0 && b.compute_major != 0 &&
         std::tie(a.compute_major, a.compute_minor) != std::tie(b.compute_major, b.compute_minor);
}

std::string model_of(const Gpu& gpu) {
  return gpu.name.empty() ? fmt::format("sm_{}{}", gpu.compute_major, gpu.compute_minor) : gpu.name;
}

/// The code and the end of a warning, if the counters do not fit the kernels of that name.
std::optional<std::pair<std::string, std::string>> misfit_of(
    const Trace& trace, const KernelCounters& counters,
    const std::vector<const TracedKernels::Entry*>& found) {
  if (found.empty())
    return {{"counters-unmatched", "match no kernel that was read from the trace"}};
  if (found.size() > 1)
    return {{"counters-unmatched",
             "fit several kernels of the trace, and are joined to none; give the .ncu-rep, or "
             "export it with --print-kernel-base mangled"}};
  const TracedKernels::Entry& entry = *found.front();
  if (std::ranges::all_of(entry.gpus,
                          [&](GpuId id) { return is_other_model(trace.gpus[id], counters.gpu); }))
    return {
        {"counters-other-gpu",
         fmt::format("are from another GPU ({}) than the trace ({}), where the limit may differ",
                     model_of(counters.gpu), model_of(trace.gpus[*entry.gpus.begin()]))}};
  const LaunchShape shape = shape_of(counters);
  const auto agrees = [](int64_t a, int64_t b) { return a == b || a == 0 || b == 0; };
  if (std::ranges::none_of(entry.shapes, [&](const LaunchShape& other) {
        return agrees(shape.blocks, other.blocks) && agrees(shape.threads, other.threads);
      }))
    return {
        {"counters-other-shape",
         "are from a grid or block size that the trace does not have, where the limit may differ"}};
  return std::nullopt;
}

}  // namespace

void join_counters(Trace& trace, std::vector<KernelCounters> launches) {
  const TracedKernels traced(trace);
  std::vector<KernelCounters> joined = typical_launches(std::move(launches));
  std::map<std::array<std::string, 3>, std::vector<std::string>> misfits;
  for (KernelCounters& counters : joined) {
    const auto found = traced.find(counters);
    if (found.size() == 1) counters.kernel = found.front()->text;
    const auto misfit = misfit_of(trace, counters, found);
    if (!misfit) continue;
    std::vector<std::string>& names = misfits[{counters.file, misfit->first, misfit->second}];
    if (!holds(names, counters.name)) names.push_back(counters.name);
  }
  for (const auto& [key, names] : misfits) {
    trace.recordings.front().diagnostics.push_back(
        {Severity::kWarning, key[1],
         fmt::format("the counters of {}{} in {} {}",
                     shorten_signature(demangle(names.front()), 60),
                     names.size() > 1 ? " and " + counted(names.size() - 1, "more kernel") : "",
                     key[0], key[2]),
         names.size()});
  }
  trace.kernel_counters = std::make_shared<const std::vector<KernelCounters>>(std::move(joined));
}

Trace trace_of_counters(std::vector<KernelCounters> launches) {
  Trace trace;
  Recording& recording = trace.recordings.emplace_back();
  recording.format = kCountersFormat;
  if (!launches.empty()) recording.path = launches.front().file;
  trace.kernel_counters =
      std::make_shared<const std::vector<KernelCounters>>(typical_launches(std::move(launches)));
  return trace;
}

bool has_only_counters(const Trace& trace) {
  return !trace.recordings.empty() && trace.recordings.front().format == kCountersFormat;
}

std::span<const KernelCounters> counters_of(const Trace& trace) {
  return trace.kernel_counters ? *trace.kernel_counters : std::span<const KernelCounters>();
}

std::string measured_name(const KernelCounters& counters) {
  return counters.kernel ? *counters.kernel : demangle(counters.name);
}

LaunchShape shape_of(const KernelCounters& counters) {
  return {.blocks = counters.whole("launch__grid_size"),
          .threads = counters.whole("launch__block_size"),
          .shared_bytes = counters.whole("launch__shared_mem_per_block_static") +
                          counters.whole("launch__shared_mem_per_block_dynamic"),
          .registers = counters.whole("launch__registers_per_thread")};
}

std::optional<Occupancy> occupancy_of(const KernelCounters& counters) {
  std::optional<GpuLimits> limits = limits_of(counters.gpu);
  if (!limits || !counters.find("launch__shared_mem_per_block_static") ||
      !counters.find("launch__shared_mem_per_block_dynamic"))
    return std::nullopt;
  limits->sm_count = std::max<int64_t>(limits->sm_count, 1);
  std::optional<Occupancy> occupancy = occupancy_of(shape_of(counters), *limits);
  if (occupancy && counters.gpu.sm_count == 0) occupancy->waves = 0;
  return occupancy;
}

}  // namespace gpuprof::analysis
