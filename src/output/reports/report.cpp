#include "output/reports/report.h"

#include "analysis/selection/selection.h"
#include "base/text/text.h"
#include "model/reshape/split.h"

namespace gpuprof::output {
namespace {

const Report& find_report(const std::string& name) {
  for (const Report& report : all_reports()) {
    if (report.name == name) return report;
  }
  const std::string near =
      suggestion(name, mapped(all_reports(), [](auto& one) { return one.name; }));
  fail("unknown report '{}'{}", name,
       near.empty() ? "; gpuprof stats --help-reports lists them" : near);
}

}  // namespace

ReportRequest::ReportRequest(std::string_view spelling) : name(spelling) {
  const std::vector<std::string> words = split(spelling, ':');
  report = &find_report(words.empty() ? "" : words.front());
  options.kind = report->kind;
  for (size_t i = 1; i < words.size(); ++i) {
    const std::string& word = words[i];
    if ((report->arguments & kNamingArgument) != 0 && (word == "base" || word == "mangled")) {
      options.naming = word == "base" ? KernelNaming::kBase : KernelNaming::kMangled;
    } else if ((report->arguments & kNvtxNameArgument) != 0 && word == "nvtx-name") {
      options.nvtx_name = true;
    } else if ((report->arguments & kRowsArgument) != 0 && word.starts_with("rows=") &&
               parse_integer(word.substr(5)) >= 0) {
      options.rows = *parse_integer(word.substr(5));
    } else if ((report->arguments & kOrderArgument) != 0 && (word == "self" || word == "total")) {
      options.by_total = word == "total";
    } else if ((report->arguments & kPythonArguments) != 0 &&
               (word == "functions" || word == "idle")) {
      (word == "idle" ? options.keeps_idle : options.by_function) = true;
    } else {
      fail("report {} has no argument '{}'; write it as {}", report->name, word, usage_of(*report));
    }
  }
  options.parts = report->parts | (options.nvtx_name ? kCalls | kRanges : Parts());
}

Table ReportRequest::run(const Analysis& analysis) const {
  if (auto* const* function = std::get_if<ReportFunction*>(&report->run))
    return (*function)(analysis, options);
  Reader reader(analysis.trace());
  return run(reader);
}

std::string usage_of(const Report& report) {
  return fmt::format("{}{}{}{}{}{}", report.name,
                     (report.arguments & kOrderArgument) != 0 ? "[:self|:total]" : "",
                     (report.arguments & kPythonArguments) != 0 ? "[:functions][:idle]" : "",
                     (report.arguments & kRowsArgument) != 0 ? "[:rows=N]" : "",
                     (report.arguments & kNvtxNameArgument) != 0 ? "[:nvtx-name]" : "",
                     (report.arguments & kNamingArgument) != 0 ? "[:base|:mangled]" : "");
}

RankSplit::RankSplit(const Analysis& analysis) : analysis_(analysis), whole_(analysis.trace()) {
  const int64_t fallback = analysis::rank_of_unranked(whole_);
  std::vector<int64_t> ranks =
      mapped(whole_.processes, [&](auto& one) { return one.rank.value_or(fallback); });
  std::ranges::sort(ranks);
  ranks.erase(std::unique(ranks.begin(), ranks.end()), ranks.end());
  if (ranks.empty())
    parts_.emplace_back(0, Trace(static_cast<const TraceFacts&>(whole_)), analysis.options());
  IdVector<ProcessId, uint32_t> groups;
  for (const Process& process : whole_.processes)
    groups.add(std::ranges::lower_bound(ranks, process.rank.value_or(fallback)) - ranks.begin());
  for (Trace& part : split_trace(whole_, groups, ranks.size()))
    parts_.emplace_back(ranks[parts_.size()], std::move(part), analysis.options());
}

Table RankSplit::run(ReportRequest request) const {
  // It has a row for each rank anyway, and needs them all.
  if (request.report->name == kCollectivesReport) return request.run(analysis_);
  if (whole_.parent_threads) request.options.selection = &whole_;
  std::vector<Table> tables;
  std::vector<size_t> first_rows;
  Table whole;
  for (const Part& part : parts_) {
    const Table& table = tables.emplace_back(request.run(part.analysis));
    first_rows.push_back(std::exchange(whole.row_count, whole.row_count + table.row_count));
    if (whole.columns.empty()) whole.columns = table.columns;
    for (size_t i = 0; i < table.columns.size(); ++i) {
      if (table.columns[i].audience == Audience::kAll) whole.columns[i].audience = Audience::kAll;
    }
  }
  // Where a report has the column already, its own goes: a key comes once in a row.
  if (Column* own = find_by(whole.columns, &Column::name, "Rank"))
    own->audience = Audience::kNobody;
  whole.columns.insert(whole.columns.begin(), {"Rank", kId});
  whole.keep_all_rows = true;
  if (whole.row_count == 0) whole.note = tables.front().note;
  whole.fill = [this, tables = std::move(tables), first_rows](size_t index, Row& row) {
    const size_t part = std::ranges::upper_bound(first_rows, index) - first_rows.begin() - 1;
    const int64_t rank = parts_[part].rank;
    row.add(rank != analysis::kNoRank ? std::optional(rank) : std::nullopt);
    tables[part].fill(index - first_rows[part], row);
  };
  return whole;
}

}  // namespace gpuprof::output
