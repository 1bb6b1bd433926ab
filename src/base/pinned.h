#pragma once

namespace gpuprof {

/// A base for what can be neither copied nor moved, as it owns a resource or is pointed into.
struct Pinned {
  Pinned() = default;
  Pinned(const Pinned&) = delete;
  Pinned& operator=(const Pinned&) = delete;
};

}  // namespace gpuprof
