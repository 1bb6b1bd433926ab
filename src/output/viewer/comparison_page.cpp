#include "output/verdicts/comparison_report.h"
#include "output/viewer/page.h"
#include "output/viewer/pages.h"
#include "output/viewer/table_json.h"

namespace gpuprof::output {

void write_comparison_page(const analysis::Comparison& comparison, Sink& sink) {
  std::string contents;
  JsonWriter json(contents);
  json.object([&] {
    json.member("page", "diff");
    json.key("summary").values(comparison_summary(comparison));
    write_comparison_json(comparison, json.key("comparison"));
    json.key("tables").objects(comparison_tables(comparison), [&](const NamedTable& named) {
      json.member("title", named.title);
      write_page_table(named.table, json.key("table"));
    });
  });
  Page().write(contents, sink);
}

}  // namespace gpuprof::output
