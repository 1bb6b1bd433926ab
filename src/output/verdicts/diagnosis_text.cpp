#include <algorithm>

#include "analysis/kernels/kernel_limit.h"
#include "model/names/names.h"
#include "output/verdicts/diagnosis_report.h"
#include "output/verdicts/job_report.h"

namespace gpuprof::output {
namespace {

constexpr size_t kWidestProse = 100;
constexpr size_t kHotKernelsShown = 5;
constexpr size_t kKernelNameWidth = 60;
constexpr size_t kMarkerWidth = 40;

class DiagnosisWriter {
 public:
  DiagnosisWriter(const DiagnosisReport& report, const FormatOptions& options, Sink& sink)
      : report_(report), options_(options), sink_(sink) {}

  void write() {
    write_health(8);
    paragraph(trim(report_.verdict() + " " + report_.outlook()));
    const auto overview = report_.overview();
    if (!diagnosis_.gpus.empty() || diagnosis_.host || !overview.empty()) sink_.write("\n");
    for (const analysis::GpuAccount& gpu : diagnosis_.gpus) write_gpu(gpu);
    if (report_.job() != nullptr) write_ranks();
    if (diagnosis_.steps && !diagnosis_.frames) item("Steps", describe(*diagnosis_.steps));
    for (const auto& [label, text] : overview) item(label, text);
    for (const analysis::Finding& finding : diagnosis_.findings) write_finding(finding);
    if (!report_.hot_kernels.empty()) write_hot_kernels();
  }

  /// For many ranks. Only the first `in_full` findings and a straggler get more than a line.
  void write_job(size_t in_full) {
    constexpr size_t kMostListed = 6;
    write_health(in_full > 0 ? 3 : 1);
    paragraph(trim(report_.verdict() + " " + report_.outlook()));
    sink_.write("\n");
    const analysis::ranks::Job* job = report_.job();
    write_ranks();
    const auto* typical = find_first(diagnosis_.gpus, [&](const analysis::GpuAccount& gpu) {
      const auto& rank = job->ranks[job->typical];
      return trace_.gpus[gpu.gpu].number == rank.device &&
             (job->counts_gpus || gpu.rank == rank.rank);
    });
    if (typical != nullptr) write_gpu(*typical, "Typical");
    if (diagnosis_.steps) item("Steps", describe(*diagnosis_.steps));
    size_t unlisted = 0;
    bool follows_line = false;
    for (const analysis::Finding& finding : diagnosis_.findings) {
      const size_t place = &finding - diagnosis_.findings.data();
      const bool is_in_full = place < in_full || finding.id == analysis::kStragglerId;
      if (!is_in_full && place >= kMostListed) {
        ++unlisted;
      } else if (is_in_full || is_markdown()) {
        write_finding(finding);
      } else {
        sink_.write((follows_line ? "" : "\n") +
                    clip_to_width(printable(title_of(finding)), width()) + "\n");
      }
      follows_line = !is_in_full;
    }
    sink_.write("\n");
    const std::string more =
        unlisted > 0 ? counted(unlisted, "more finding") + " and all details" : "all details";
    paragraph(report_.whole_job == nullptr
                  ? fmt::format("-f json has {}.", more)
                  : fmt::format("Findings other than a straggler are those of {}. -f json has {}.",
                                file_name(report_.whole_job->typical_file().path), more));
  }

 private:
  using Share = std::pair<std::string, Nanos>;

  bool is_markdown() const { return options_.format == Format::kMarkdown; }
  /// Many GPUs get a line each, so that the verdict still fits a screen.
  bool is_brief() const { return diagnosis_.gpus.size() > 2; }
  size_t width() const {
    return std::min(options_.terminal_width.value_or(kWidestProse), kWidestProse);
  }
  static std::string escaped(std::string_view text) {
    std::string out;
    append_markdown(out, text);
    return out;
  }

  void paragraph(std::string_view text) {
    sink_.write(is_markdown() ? escaped(text) + '\n' : wrap_text(text, width()));
  }
  void heading(std::string_view text) {
    sink_.write(is_markdown() ? fmt::format("\n#### {}\n\n", escaped(text))
                              : "\n" + wrap_text(text, width(), "", "   "));
  }
  void item(std::string_view label, std::string_view text) {
    constexpr size_t kLabelWidth = 9;
    sink_.write(is_markdown()
                    ? fmt::format("- **{}:** {}\n", trim(label), escaped(text))
                    : wrap_text(text, width(),
                                fmt::format("{:{}}", std::string(label) + ' ', kLabelWidth),
                                std::string(kLabelWidth, ' ')));
  }

  void write_ranks() {
    for (const auto& [label, text] : job_overview(*report_.job())) item(label, text);
  }

  void write_health(size_t most_shown) {
    std::vector<Diagnostic> notes = report_.health;
    sort_largest_first(notes, [](const Diagnostic& note) { return note.severity; });
    for (const Diagnostic& note : std::span(notes).first(std::min(notes.size(), most_shown)))
      item(note.severity == Severity::kLoss ? "Loss" : "Warning", note.text());
    if (notes.size() > most_shown)
      item("Warning", fmt::format("{} more; -f json lists them", notes.size() - most_shown));
    if (!notes.empty()) sink_.write("\n");
  }

  /// The largest few, as "compute 31%, copy 4%".
  std::string describe(std::vector<Share> shares, Nanos whole) const {
    const size_t most = is_brief() ? 2 : 4;
    sort_largest_first(shares, [](const Share& share) { return share.second; });
    std::vector<std::string> parts;
    for (const auto& [name, time] : shares) {
      const double share = analysis::percent(time.count(), whole.count());
      if (parts.size() < most && share >= 1)
        parts.push_back(fmt::format("{} {:.0f}%", name, share));
    }
    return join(parts, ", ");
  }

  std::string describe(const analysis::Steps& steps) const {
    const auto quoted = [](const std::string& name) { return '"' + name + '"'; };
    const std::string sign =
        !steps.phases.empty() ? "whole steps, each with " + join(mapped(steps.phases, quoted), ", ")
        : steps.region.empty()
            ? "marked by " +
                  shorten_signature(printable(trace_.strings[steps.marker]), kMarkerWidth)
            : "of " + quoted(steps.region);
    // The last step has no next one to end it.
    if (steps.period.count == 1)
      return fmt::format("{} {}: {} takes {}", steps.times.size(), sign,
                         steps.times.size() == 1 ? "it"
                         : steps.warm_up == 0    ? "the first"
                                                 : "the second",
                         human_duration(steps.period.median));
    return fmt::format("{} {}{}: median {}, from {} to {}, deviation {}",
                       with_separators(static_cast<int64_t>(steps.times.size())), sign,
                       steps.warm_up > 0 ? fmt::format(", of which {} warm up", steps.warm_up) : "",
                       human_duration(steps.period.median), human_duration(Nanos(steps.period.min)),
                       human_duration(Nanos(steps.period.max)),
                       human_duration(steps.period.deviation));
  }

  void write_gpu(const analysis::GpuAccount& account, std::string label = {}) {
    const Gpu& gpu = trace_.gpus[account.gpu];
    std::vector<Share> busy;
    for (const auto& [name, time] : account.busy_by_class)
      busy.emplace_back(name == "other" ? "other kernels" : name, time);
    std::vector<Share> idle;
    for (size_t i = 0; i < analysis::kIdleCauses.size(); ++i)
      idle.emplace_back(analysis::kIdleCauses.at(i).label, account.idle_by_cause.at(i));
    const auto part = [&](Nanos time, std::vector<Share> shares) {
      const std::string detail = describe(std::move(shares), account.span());
      return fmt::format("{:.1f}%{}", analysis::percent(time.count(), account.span().count()),
                         detail.empty() ? "" : " (" + detail + ")");
    };

    if (label.empty()) label = fmt::format("GPU {}", gpu.number);
    const std::string rank = account.rank ? fmt::format("rank {}, ", *account.rank) : "";
    if (is_brief())
      return item(label, fmt::format("{}{}, idle {}", rank, human_duration(account.span()),
                                     part(account.idle_time(), idle)));
    item(label,
         fmt::format("{}{}{} from first to last operation", gpu.name.empty() ? "" : gpu.name + ", ",
                     rank, human_duration(account.span())));
    item("  busy", part(account.busy, busy));
    item("  idle", part(account.idle_time(), idle));
    std::vector<Share> places;
    for (const auto& [region, time] : idle_places(tree_, account)) {
      if (region != analysis::kRootRegion)
        places.emplace_back(
            fmt::format("\"{}\"", clip_to_width(printable(tree_.name(region)), kMarkerWidth)),
            time);
    }
    if (const std::string text = describe(places, account.span()); !text.empty())
      item("  where", text);
  }

  std::string title_of(const analysis::Finding& finding) const {
    return fmt::format(
        "{}. {}: {}{}", &finding - diagnosis_.findings.data() + 1, finding.id,
        report_.describe(finding),
        finding.region == analysis::kRootRegion ? "" : " in " + tree_.path(finding.region));
  }

  void write_finding(const analysis::Finding& finding) {
    heading(title_of(finding));
    item("   Why", finding.evidence);
    if (const std::string origin = finding.origin_text(); !origin.empty()) item("   From", origin);
    item("   Fix", finding.advice);
  }

  void write_hot_kernels() {
    const bool has_graphs =
        std::ranges::any_of(report_.hot_kernels, [](auto& one) { return one.graph.has_value(); });
    heading(fmt::format(
        "Hot {} time (* is inferred from the name)",
        has_graphs ? "graphs and kernels, with 80% of their" : "kernels, with 80% of kernel"));
    const auto names =
        mapped(report_.hot_kernels, [this](auto& one) { return printable(one.full_name(trace_)); });
    const std::vector<std::string> labels =
        shorten_signatures({names.begin(), names.end()}, kKernelNameWidth);
    using enum ColumnType;
    // Texts, so that Markdown has units too.
    const ColumnType number = is_markdown() ? kText : kDuration;
    const auto fill = [&](uint32_t index, Row& row) {
      const analysis::HotKernel& kernel = report_.hot_kernels[index];
      const auto add_time = [&](double time) {
        is_markdown() ? row.add(human_duration(time)) : row.add(time);
      };
      const std::optional<bool> tensor = kernel.traits.uses_tensor_cores;
      row.add(kernel.percent_of_kernel_time);
      add_time(static_cast<double>(kernel.time.total));
      row.add(kernel.time.count);
      add_time(kernel.time.median);
      row.add(kernel.traits.kind, kernel.traits.data_type);
      tensor ? row.add(*tensor ? "yes" : "no") : row.add("");
      // A terminal may have less room, and then the whole name says best what to keep.
      row.add(std::string_view(options_.terminal_width && !is_markdown() ? names[index]
                                                                         : labels[index]));
    };
    const std::vector<Column> columns = {
        {"Time (%)", kPercent}, {"Total", number},   {"Count", kCount, 2},  {"Median", number, 3},
        {"Class*", kText, 1},   {"Type*", kText, 1}, {"Tensor*", kText, 1}, {"Name", kSignature}};
    const NamedTable named{
        "hot_kernels", "",
        make_table(columns, mapped(IdRange<uint32_t>(names.size()), std::identity()), fill)};
    FormatOptions options = options_;
    options.row_limit = options.row_limit.value_or(is_markdown() ? 0 : kHotKernelsShown);
    write_tables({&named, 1}, options, sink_);
    sink_.write("\n");
    if (!write_counters()) write_ncu_command();
  }

  /// False if no hot kernel has any.
  bool write_counters() {
    bool has_any = false;
    for (const analysis::HotKernel& kernel : report_.hot_kernels) {
      const auto limit = analysis::limit_from_counters(trace_, kernel.name);
      if (limit) item("Counters", fmt::format("{}: {}", label_of(kernel), limit->evidence));
      has_any |= limit.has_value();
    }
    return has_any;
  }

  std::string label_of(const analysis::HotKernel& kernel) const {
    return shorten_signature(printable(kernel.full_name(trace_)), kKernelNameWidth);
  }

  /// That of the first kernel that has one.
  void write_ncu_command() {
    const std::vector<analysis::HotKernel>& hot = report_.hot_kernels;
    const std::string_view gap = is_markdown() ? "\n" : "";
    if (!hot.front().ncu.line)
      paragraph(fmt::format("There is no ncu command for {}. {}", label_of(hot.front()),
                            join(hot.front().ncu.notes, " ")));
    const auto kernel =
        std::ranges::find_if(hot, [](const auto& each) { return each.ncu.line.has_value(); });
    if (kernel == hot.end()) return;
    if (kernel != hot.begin()) sink_.write(gap);
    paragraph(fmt::format("To look inside {} (-f json has a command for each):",
                          kernel == hot.begin() ? "the first" : label_of(*kernel)));
    // An indented block, unlike a fenced one, cannot be closed by its own text.
    sink_.write(fmt::format("{}{}\n", is_markdown() ? "\n    " : "  ",
                            printable(kernel->ncu.line.value_or(""))));
    if (kernel->ncu.notes.empty()) return;
    sink_.write(gap);
    paragraph(join(kernel->ncu.notes, " "));
  }

  const DiagnosisReport& report_;
  const analysis::Diagnosis& diagnosis_ = report_.diagnosis;
  const Trace& trace_ = report_.analysis.trace();
  const analysis::RegionTree& tree_ = report_.analysis.regions();
  const FormatOptions& options_;
  Sink& sink_;
};

}  // namespace

void write_diagnosis_text(const DiagnosisReport& report, const FormatOptions& options, Sink& sink) {
  constexpr size_t kMostGpusListed = 8;
  constexpr ptrdiff_t kScreenLines = 40;
  if (report.job() == nullptr ||
      (report.whole_job == nullptr && report.diagnosis.gpus.size() <= kMostGpusListed))
    return DiagnosisWriter(report, options, sink).write();
  for (size_t in_full = report.diagnosis.findings.size();; --in_full) {
    StringSink text;
    DiagnosisWriter(report, options, text).write_job(in_full);
    if (in_full == 0 || options.format == Format::kMarkdown ||
        std::ranges::count(text.text(), '\n') <= kScreenLines)
      return sink.write(text.text());
  }
}

}  // namespace gpuprof::output
