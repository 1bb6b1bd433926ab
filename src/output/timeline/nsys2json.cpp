// The shape that the nsys2json converter writes, for scripts that were written against it.

#include <fmt/ranges.h>
#include <regex.h>

#include <deque>
#include <map>

#include "base/json/json.h"
#include "base/text/text.h"
#include "output/timeline/formats.h"
#include "output/timeline/lanes.h"

namespace gpuprof::output {
namespace {

/// Spells Python's \d, \w and \s as POSIX does, which has no escapes within brackets.
std::string posix_expression(std::string_view pattern) {
  static const std::map<std::string_view, std::string> kClasses = {
      {"\\d", "[:digit:]"}, {"\\w", "[:alnum:]_"}, {"\\s", "[:space:]"}};
  std::string posix;
  for (int brackets = 0; !pattern.empty();) {
    const std::string_view token = pattern.substr(0, pattern[0] == '\\' ? 2 : 1);
    pattern.remove_prefix(token.size());
    // Within brackets, a "[" is literal unless it starts a class such as [:alpha:].
    if (token == "[" && (brackets == 0 || pattern.starts_with(':'))) ++brackets;
    if (token == "]" && brackets > 0) --brackets;
    const std::string* members = find_value(kClasses, token);
    posix += members == nullptr ? std::string(token)
             : brackets > 0     ? *members
                                : '[' + *members + ']';
  }
  return posix;
}

/// POSIX's expressions, since std::regex overflows the stack on a long name.
struct ColorRule : Pinned {
  ColorRule(const std::string& pattern, std::string color_name) : color(std::move(color_name)) {
    if (regcomp(&compiled, posix_expression(pattern).c_str(), REG_EXTENDED | REG_NOSUB) != 0)
      fail("--nvtx-color-scheme: '{}' is not a regular expression", pattern);
  }
  ~ColorRule() { regfree(&compiled); }

  bool matches(std::string_view name) const {
    return regexec(&compiled, std::string(name).c_str(), 0, nullptr, 0) == 0;
  }

  regex_t compiled{};
  std::string color;
};

std::deque<ColorRule> parse_color_scheme(const std::string& text) {
  Json scheme;
  try {
    scheme = parse_json(text.empty() ? "{}" : text, "");
  } catch (const Error&) {
    // It is short, so the example helps more than a line number.
  }
  if (!scheme.is_object())
    fail(R"(--nvtx-color-scheme is not a JSON object; write it like '{{"comm.*": "bad"}}')");
  std::deque<ColorRule> rules;
  for (const auto& [pattern, color] : scheme.items())
    rules.emplace_back(pattern, color.is_string() ? color.get<std::string>() : json_text(color));
  return rules;
}

class Nsys2jsonWriter {
 public:
  Nsys2jsonWriter(const Analysis& analysis, const Nsys2jsonOptions& options)
      : analysis_(analysis), options_(options) {
    for (const Process& process : trace_.processes)
      places_.add(fmt::format("Process {}", process.pid));
    for (size_t i = trace_.ops.size(); i-- > 0;) {
      const Stream& stream = trace_.streams[trace_.ops[id_at<OpId>(i)].stream];
      if (i == 0 || trace_.ops[id_at<OpId>(i)].stream != trace_.ops[id_at<OpId>(i - 1)].stream)
        places_[stream.process] = device_place(stream);
    }
  }

  void write(Sink& sink) {
    gather();
    const char* separator = "[\n";
    for (auto& [key, items] : rows_) {
      const std::vector<uint32_t> lanes =
          std::get<Activity>(key) == kKernel ? place<FlatLanes>(items) : place<NestingLanes>(items);
      sink.write(std::exchange(separator, ",\n"));
      sink.write_items(items.size(), [&, &row = key, &row_items = items](size_t first, size_t last,
                                                                         std::string& out) {
        for (size_t i = first; i < last; ++i)
          append_event(out += i == 0 ? "" : ",\n", row, row_items[i], lanes[i]);
      });
    }
    sink.write(rows_.empty() ? "[]\n" : "\n]\n");
  }

 private:
  enum Activity { kKernel, kNvtx, kNvtxKernel, kCudaApi, kOsCall, kThreadState, kLibraryCall };
  struct Spelling {
    const char* option;
    const char* category;
    const char* row;
  };
  static constexpr auto kSpellings =
      std::to_array<Spelling>({{"kernel", "cuda", "Stream"},
                               {"nvtx", "nvtx", "NVTX Thread"},
                               {"nvtx-kernel", "nvtx-kernel", "NVTX Kernel Thread"},
                               {"cuda-api", "cuda_api", "CUDA API Thread"},
                               {"osrt", "osrt", "OS Runtime Thread"},
                               {"thread-state", "thread_state", "State of Thread"},
                               {"library", "library", "Library Thread"}});
  /// The "pid", and the kind and number of the "tid".
  using RowKey = std::tuple<std::string, Activity, int64_t>;
  struct Item {
    Interval time;
    uint32_t index;
  };

  std::string device_place(const Stream& stream) const {
    return fmt::format("Device {}", trace_.gpus[stream.gpu].number);
  }

  bool is_wanted(RangeId id) const { return is_wanted(trace_.ranges[id].name); }
  bool is_wanted(StringId id) const {
    const std::string_view name = trace_.strings[id];
    const auto starts = [name](const std::string& prefix) { return name.starts_with(prefix); };
    return options_.range_prefixes.empty() || std::ranges::any_of(options_.range_prefixes, starts);
  }

  std::vector<RangeId> ranges_of(OpId op) const {
    std::vector<RangeId> ranges;
    analysis_.attribution().append_ranges(analysis_.launches()[op], ranges);
    std::erase_if(ranges, [this](RangeId id) { return !is_wanted(id); });
    return ranges;
  }

  std::array<bool, kSpellings.size()> wanted_activities() const {
    if (options_.activities.empty()) return {true, false, true};
    std::array<bool, kSpellings.size()> wanted{};
    for (const std::string& name : options_.activities) {
      const Spelling* found = find_by(kSpellings, &Spelling::option, name);
      if (found == nullptr)
        fail("--activity-type: '{}' is not one of {}", name,
             fmt::join(mapped(kSpellings, std::mem_fn(&Spelling::option)), ", "));
      wanted.at(found - kSpellings.begin()) = true;
    }
    return wanted;
  }

  void gather() {
    const auto wanted = wanted_activities();
    const auto on_thread = [this](Activity activity, ThreadId id) -> std::vector<Item>& {
      return rows_[{places_[trace_.process_id(id)], activity, trace_.threads[id].tid}];
    };
    for (const RangeId id : trace_.ranges.ids()) {
      if (wanted[kNvtx] && is_wanted(id))
        on_thread(kNvtx, trace_.ranges[id].thread)
            .push_back({trace_.ranges[id].time, index_of(id)});
    }
    const auto gather_all = [&](Activity activity, const auto& events) {
      if (!wanted.at(activity)) return;
      uint32_t index = 0;
      for (const auto& event : events)
        on_thread(activity, event.thread).push_back({event.time, index++});
    };
    gather_all(kCudaApi, trace_.calls);
    gather_all(kOsCall, trace_.os_calls);
    gather_all(kLibraryCall, trace_.library_calls);
    gather_all(kThreadState, trace_.thread_spans);
    DenseMap<std::array<uint32_t, 2>, std::pair<std::vector<Item>*, size_t>> projections;
    for (const OpId id : trace_.ops.ids()) {
      const GpuOp& op = trace_.ops[id];
      if (op.kind != OpKind::kKernel) continue;
      const Stream& stream = trace_.streams[op.stream];
      if (wanted[kKernel])
        rows_[{device_place(stream), kKernel, stream.number}].push_back({op.time, index_of(id)});
      for (const RangeId range : wanted[kNvtxKernel] ? ranges_of(id) : std::vector<RangeId>()) {
        const auto [row, position] = projections.get({index_of(range), index_of(stream.gpu)}, [&] {
          std::vector<Item>& items = rows_[{device_place(stream), kNvtxKernel,
                                            trace_.threads[trace_.ranges[range].thread].tid}];
          items.push_back({op.time, index_of(range)});
          return std::pair(&items, items.size() - 1);
        });
        (*row)[position].time.include(op.time);
      }
    }
  }

  template <class Lanes>
  static std::vector<uint32_t> place(std::vector<Item>& items) {
    sort_with(items, [](const Item& a, const Item& b) { return outer_first(a.time, b.time); });
    return mapped(items,
                  [lanes = Lanes()](const Item& item) mutable { return lanes.place(item.time); });
  }

  StringId name_of(Activity activity, uint32_t index) const {
    switch (activity) {
      case kKernel: return trace_.kernels[trace_.ops[id_at<OpId>(index)].row].short_name;
      case kCudaApi: return trace_.calls[id_at<CallId>(index)].name;
      case kOsCall: return trace_.os_calls[index].name;
      case kLibraryCall: return trace_.library_calls[index].name;
      case kThreadState: return trace_.thread_spans[index].name;
      default: return trace_.ranges[id_at<RangeId>(index)].name;
    }
  }

  void append_event(std::string& out, const RowKey& row, const Item& item, uint32_t lane) const {
    const auto& [pid, activity, number] = row;
    const Spelling& spelling = kSpellings.at(activity);
    const StringId name = name_of(activity, item.index);
    append_json_string(out += R"({"name":)", trace_.strings[name]);
    append_microseconds(out += fmt::format(R"(,"ph":"X","cat":"{}","ts":)", spelling.category),
                        item.time.start);
    append_microseconds(out += R"(,"dur":)", item.time.duration());
    out += fmt::format(R"(,"tid":"{} {}{}","pid":"{}")", spelling.row, number,
                       lane == 0 ? "" : fmt::format(" (lane {})", lane + 1), pid);
    const auto matches = [&](const ColorRule& rule) { return rule.matches(trace_.strings[name]); };
    const bool is_range = activity == kNvtx || activity == kNvtxKernel;
    const ColorRule* rule = is_range ? find_first(colors_, matches) : nullptr;
    if (rule != nullptr) append_json_string(out += R"(,"cname":)", rule->color);
    out += R"(,"args":{)";
    if (activity == kCudaApi)
      out +=
          fmt::format(R"("correlationId":{})",
                      static_cast<uint64_t>(trace_.calls[id_at<CallId>(item.index)].correlation));
    if (activity == kKernel) {
      const std::vector<RangeId> ranges = ranges_of(id_at<OpId>(item.index));
      const auto captured =
          filtered(analysis_.captures().of(id_at<OpId>(item.index)),
                   [this](uint32_t i) { return is_wanted(trace_.captured_ranges[i].name); });
      if (!ranges.empty() || !captured.empty())
        append_range_names(out += R"("NVTXRegions":)", trace_, ranges, captured);
    }
    out += "}}";
  }

  const Analysis& analysis_;
  const Trace& trace_ = analysis_.trace();
  const Nsys2jsonOptions& options_;
  const std::deque<ColorRule> colors_ = parse_color_scheme(options_.color_scheme);
  /// Host events go with the first device that their process used.
  IdVector<ProcessId, std::string> places_;
  std::map<RowKey, std::vector<Item>> rows_;
};

}  // namespace

void write_nsys2json(const Analysis& analysis, const ExportOptions& options, Sink& sink) {
  Nsys2jsonWriter(analysis, options.nsys2json).write(sink);
}

}  // namespace gpuprof::output
