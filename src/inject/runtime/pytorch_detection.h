#pragma once

// Counts the process if it has loaded PyTorch without the hooks of --pytorch.

namespace gpuprof::collector {

void look_for_pytorch_at_exit();
/// For a program that will be killed. It does nothing if the hooks may be yet to come.
void look_for_pytorch_early();

/// The hooks have seen the import, so there is nothing to look for.
void stop_looking_for_pytorch();

}  // namespace gpuprof::collector
