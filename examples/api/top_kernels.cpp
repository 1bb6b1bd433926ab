// Prints a trace's kernels, the costliest first, with their total time in nanoseconds.

#include <gpuprof/gpuprof.h>

#include <algorithm>
#include <iostream>

namespace {

size_t column(const gpuprof::ReportTable& table, std::string_view name) {
  return std::find(table.columns.begin(), table.columns.end(), name) - table.columns.begin();
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: top_kernels TRACE\n";
    return 2;
  }
  try {
    const gpuprof::ReportTable kernels = gpuprof::TraceFile(argv[1]).report("cuda_gpu_kern_sum");
    const size_t time = column(kernels, "Total Time (ns)");
    const size_t name = column(kernels, "Name");
    for (const auto& row : kernels.rows)
      std::cout << std::get<int64_t>(row[time]) << '\t' << std::get<std::string>(row[name]) << '\n';
  } catch (const gpuprof::Error& error) {
    std::cerr << error.what() << '\n';
    return 2;
  }
}
