#pragma once

#include <stdexcept>

namespace gpuprof {

/// Bad input, bad usage or a failed system call. `what()` names the cause and, if there is one, the
/// remedy.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace gpuprof
