#include "output/reports/report.h"

#include "base/error.h"
#include "base/text.h"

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

}  // namespace gpuprof::output
