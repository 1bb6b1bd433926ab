// Launches 10 ticks on each side of a fork. The child tries CUDA, and leaves through exit().

#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>

#include "support/probe.h"

using namespace probe;

int main() {
  start_cuda();
  // Not waited for, so that the child inherits a buffer that CUPTI is filling.
  launch_ticks(10);
  if (fork() == 0) {
    {
      const Range range("child");
      void* memory = nullptr;
      say("child_malloc", cudaGetErrorName(cudaMalloc(&memory, 1)));
    }
    std::exit(0);
  }
  int status = 0;
  if (wait(&status) < 0) return 1;
  say("child_wait_status", status);
  launch_ticks(10);
  CHECK(cudaDeviceSynchronize());
}
