#include "base/json.h"
#include "output/verdicts/comparison_report.h"
#include "output/viewer/page.h"
#include "output/viewer/pages.h"

namespace gpuprof::output {

void write_comparison_page(const analysis::Comparison& comparison, Sink& sink) {
  Json tables = json_array(comparison_tables(comparison), [](const NamedTable& named) -> Json {
    return {{"title", named.title}, {"table", page_table(named.table)}};
  });
  Page().write(json_text({{"page", "diff"},
                          {"summary", comparison_summary(comparison)},
                          {"comparison", comparison_json(comparison)},
                          {"tables", std::move(tables)}}),
               sink);
}

}  // namespace gpuprof::output
