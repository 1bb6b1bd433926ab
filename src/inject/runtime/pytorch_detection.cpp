#include "inject/runtime/pytorch_detection.h"

#include <cstdlib>

#include "inject/cpython/abi.h"
#include "inject/runtime/mapped_files.h"
#include "inject/runtime/process.h"
#include "inject/runtime/pytorch_api.h"

namespace gpuprof::collector {
namespace {

std::atomic<bool> is_pytorch_counted = false;

void look_for_pytorch() {
  // A program that is not Python makes no system call for this.
  if (Py_IsInitialized != nullptr && !is_pytorch_counted &&
      has_mapped_file("/libtorch_python.so") && !is_pytorch_counted.exchange(true))
    ++attachment.header->unhooked_pytorch;
}

}  // namespace

void look_for_pytorch_at_exit() {
  static const pid_t kAttachedProcess = getpid();
  // The child of a fork would count its parent's import again.
  std::atexit([] {
    if (getpid() == kAttachedProcess) look_for_pytorch();
  });
}

void look_for_pytorch_early() {
  if (std::getenv(kPytorchVariable) == nullptr) look_for_pytorch();
}

void stop_looking_for_pytorch() { is_pytorch_counted = true; }

}  // namespace gpuprof::collector
