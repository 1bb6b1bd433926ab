// Holds a stream capture open for 300 ms in global mode, which an unsafe call on any thread spoils.

#include "support/probe.h"

using namespace probe;

int main() {
  start_cuda();
  cudaStream_t stream = new_stream();
  // So that a flush during the capture finds both finished and running work.
  launch_ticks(10, stream);
  launch_spin(150 * kMillisecond, stream);

  cudaStream_t captured = new_stream();
  CHECK(cudaStreamBeginCapture(captured, cudaStreamCaptureModeGlobal));
  for (int i = 0; i < 6; ++i) {
    launch_ticks(1, captured);
    sleep_for(50 * kMillisecond);
  }
  cudaGraph_t graph = nullptr;
  CHECK(cudaStreamEndCapture(captured, &graph));
  cudaGraphExec_t executable = nullptr;
  CHECK(cudaGraphInstantiateWithFlags(&executable, graph, 0));
  CHECK(cudaGraphLaunch(executable, captured));
  CHECK(cudaDeviceSynchronize());
}
