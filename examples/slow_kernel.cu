// The threads of a warp go down a column of a row-major image, so each touches its own 32-byte
// sector and uses 4 bytes of it. A timeline shows only a long kernel; `gpuprof counters` shows why.
// --fixed has them go along a row.

#include "checked.cuh"

constexpr int kColumns = 4096;

__global__ void blur(float* out, const float* in, int rows, bool along_rows) {
  const int row = along_rows ? blockIdx.y : thread_index();
  const int column = along_rows ? thread_index() : blockIdx.y;
  if (row >= rows) return;
  const int i = row * kColumns + column;
  out[i] = (in[i - (column > 0)] + 2 * in[i] + in[i + (column < kColumns - 1)]) / 4;
}

int main(int argc, char** argv) {
  constexpr int kSteps = 150;
  const bool fixed = wants_fix(argc, argv);
  const int rows = sm_count() * 128;
  const int count = rows * kColumns;
  const dim3 grid = fixed ? dim3(blocks_for(kColumns), rows) : dim3(blocks_for(rows), kColumns);
  const float* in = device_input(count);
  float* out = device_floats(count);
  for (int step = 0; step < kSteps; ++step) {
    const Range range("step");
    blur<<<grid, kBlockThreads>>>(out, in, rows, fixed);
  }
  check_output(out, count, [](int i) {
    const int column = i % kColumns;
    const float sides = input_at(i - (column > 0)) + input_at(i + (column < kColumns - 1));
    return (sides + 2 * input_at(i)) / 4;
  });
  return 0;
}
