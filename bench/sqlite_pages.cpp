// usage: sqlite_pages COUNT
// Prints the nanoseconds to write a kernel's row through the page code and through SQL, and then to
// read its times and name through each. SQL gets one transaction, no journal and no syncs.

#include <fcntl.h>
#include <sqlite3.h>

#include <chrono>
#include <cstdio>

#include "base/text/text.h"
#include "storage/sqlite/table_scan.h"
#include "storage/trace_file/trace_writer.h"

namespace {

using namespace gpuprof;
using namespace gpuprof::storage;

StoredRow kernel_row(int64_t number) {
  Kernel kernel;
  kernel.time = {Nanos(number * 9000), Nanos(number * 9000 + 4000)};
  kernel.correlation = Correlation{static_cast<uint64_t>(number) + 1};
  kernel.grid = kernel.block = {128, 1, 1};
  return {kKernel, &kernel, global_pid(1234, 0)};
}

void write_pages(const std::string& path, int64_t count) {
  const File file = File::open(path, O_RDWR | O_CREAT);
  const StringPool strings;
  TraceWriter writer(file, strings);
  for (int64_t i = 0; i < count; ++i) writer.add(kernel_row(i));
  writer.finish({});
}

void write_sql(const std::string& path, int64_t count) {
  File::open(path, O_RDWR | O_CREAT);
  const Database database = Database::open_for_writing(path);
  database.execute("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN;" +
                   table_definitions());
  const std::vector<std::string> places(kKernel.fields.size(), "?");
  Statement insert =
      database.prepare(fmt::format("INSERT INTO {} VALUES ({})", kKernel.table, join(places, ",")));
  for (int64_t i = 0; i < count; ++i) {
    const StoredRow row = kernel_row(i);
    for (int field = 0; field < std::ssize(places); ++field) {
      row.nulls.at(field) ? sqlite3_bind_null(insert.handle(), field + 1)
                          : sqlite3_bind_int64(insert.handle(), field + 1, row.values.at(field));
    }
    insert.step();
    sqlite3_reset(insert.handle());
  }
  database.execute("COMMIT");
}

int64_t read_pages(const std::string& path) {
  const SqliteFile file(path);
  TableScan scan(file, kKernel.table);
  const std::array at = {scan["start"], scan["end"], scan["demangledName"]};
  int64_t sum = 0;
  while (scan.next()) sum += at[1].integer() - at[0].integer() + at[2].integer();
  return sum;
}

int64_t read_sql(const std::string& path) {
  const Database database = Database::open_for_reading(path);
  Statement rows =
      database.prepare(fmt::format("SELECT start, end, demangledName FROM {}", kKernel.table));
  int64_t sum = 0;
  while (rows.step()) sum += rows.integer(1) - rows.integer(0) + rows.integer(2);
  return sum;
}

}  // namespace

int main(int argc, char** argv) try {
  const int64_t count = argc > 1 ? std::atoll(argv[1]) : 1'000'000;
  const auto time = [count](auto work) {
    const auto start = std::chrono::steady_clock::now();
    work();
    const std::chrono::duration<double, std::nano> taken = std::chrono::steady_clock::now() - start;
    std::printf(" %.1f", taken.count() / static_cast<double>(count));
  };
  const ScratchFolder folder;
  std::array<int64_t, 2> sums{};
  std::printf("result");
  time([&] { write_pages(folder / "pages", count); });
  time([&] { write_sql(folder / "sql", count); });
  // Each reads what the other wrote.
  time([&] { sums[0] = read_pages(folder / "sql"); });
  time([&] { sums[1] = read_sql(folder / "pages"); });
  std::puts("");
  return sums == std::array{4000 * count, 4000 * count} ? 0 : 1;
} catch (const Error& error) {
  std::puts(error.what());
  return 1;
}
