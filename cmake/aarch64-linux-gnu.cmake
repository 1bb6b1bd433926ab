# Cross-compiles with Debian's g++-aarch64-linux-gnu and its :arm64 libraries.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
set(GPUPROF_BUILD_CUDA_EXAMPLES OFF CACHE BOOL "")

find_program(QEMU qemu-aarch64)
if(QEMU)
  set(CMAKE_CROSSCOMPILING_EMULATOR "${QEMU}")
endif()
