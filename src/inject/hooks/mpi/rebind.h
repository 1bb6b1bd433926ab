#pragma once

namespace gpuprof::hooks {

/// What a symbol is to stand for, or null to leave it. It must not call into the loader.
using Replacement = void*(const char* symbol);

/// Redirects what the program and the libraries loaded so far import from others.
void rebind_imports(Replacement* replacement);

}  // namespace gpuprof::hooks
