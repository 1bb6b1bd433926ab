#include "output/reports/report.h"

#include <set>

#include "analysis/selection/selection.h"
#include "base/text/text.h"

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
  return fmt::format("{}{}{}{}", report.name,
                     (report.arguments & kRowsArgument) != 0 ? "[:rows=N]" : "",
                     (report.arguments & kNvtxNameArgument) != 0 ? "[:nvtx-name]" : "",
                     (report.arguments & kNamingArgument) != 0 ? "[:base|:mangled]" : "");
}

RankSplit::RankSplit(const Analysis& analysis, analysis::RegionOptions options) {
  std::set<int64_t> ranks;
  const int64_t fallback = analysis::rank_of_unranked(analysis.trace());
  for (const Process& process : analysis.trace().processes)
    ranks.insert(process.rank.value_or(fallback));
  if (ranks.empty())
    parts_.emplace_back(0, Trace(static_cast<const TraceFacts&>(analysis.trace())), options);
  for (const int64_t rank : ranks) {
    analysis::Selection selection;
    selection.ranks = {rank};
    parts_.emplace_back(rank, analysis::select(analysis, selection), options);
  }
}

Table RankSplit::run(const ReportRequest& request) const {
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
