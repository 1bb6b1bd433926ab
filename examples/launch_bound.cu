// Each kernel is shorter than its launch, so the GPU waits for the CPU.
// --fixed captures a step as a graph, and launches that.

#include "example.cuh"

int main(int argc, char** argv) {
  constexpr int kCount = 4096;
  constexpr int kSteps = 50;
  constexpr int kKernelsPerStep = 200;
  float* data = device_floats(kCount);
  cudaStream_t stream = nullptr;
  check(cudaStreamCreate(&stream));
  const auto launch_step = [&] {
    for (int i = 0; i < kKernelsPerStep; ++i) launch_relax(data, kCount, 1, stream);
  };

  cudaGraphExec_t step = nullptr;
  if (wants_fix(argc, argv)) {
    const Range range("capture");
    cudaGraph_t graph = nullptr;
    check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    launch_step();
    check(cudaStreamEndCapture(stream, &graph));
    check(cudaGraphInstantiateWithFlags(&step, graph, 0));
  }
  for (int i = 0; i < kSteps; ++i) {
    const Range range("step");
    step != nullptr ? check(cudaGraphLaunch(step, stream)) : launch_step();
  }
  check(cudaStreamSynchronize(stream));
  return 0;
}
