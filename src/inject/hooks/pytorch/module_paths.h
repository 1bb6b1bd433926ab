#pragma once

// Works out the path of each module that runs. All of it needs the GIL.

#include <cstdint>
#include <string>
#include <vector>

#include "inject/hooks/pytorch/python_api.h"

namespace gpuprof::pytorch {

/// There is one for each path and class, and it is never freed.
struct Label {
  std::string path;
  /// The members of its range's payload.
  std::string payload;
};

struct KnownModule {
  WeakReference module;
  /// Its place in the order in which modules were first seen.
  uint64_t serial = 0;
  /// As in `nn.Softmax()(x)`. Nothing holds such a module, so no holder is looked for.
  bool is_made_in_forward = false;
  /// It has run outermost, and built an autograd graph.
  bool has_trained = false;
  /// A shared module has a label for each caller. The first of each pair is the caller's, or null.
  std::vector<std::pair<const Label*, const Label*>> labels;
};

/// The module that is running on a thread.
struct RunningModule {
  /// Only a key, since with greenlets it can outlive the module.
  const PyObject* address = nullptr;
  const Label* label = nullptr;
};

/// Modules of this class stand for their child `module`, and add nothing to paths.
void add_wrapper_class(PyObject* type);

/// A module does not know what holds it, so all are noted. The result lives as long as the module.
KnownModule& note_module(PyObject* module, bool is_in_forward);

const Label& label_of(PyObject* module, KnownModule& known, RunningModule caller);

/// Whether `module.training` is True.
bool is_in_training_mode(PyObject* module);

}  // namespace gpuprof::pytorch
