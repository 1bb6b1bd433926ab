add_executable(host_pipeline host_pipeline.cpp)
target_link_libraries(host_pipeline PRIVATE nvidia_headers Threads::Threads)

# api/ is a project of its own, for an installed gpuprof. It is built here so that it does not rot.
add_executable(top_kernels api/top_kernels.cpp)
target_link_libraries(top_kernels PRIVATE gpuprof::gpuprof)

include(CheckLanguage)
if(GPUPROF_BUILD_CUDA_EXAMPLES)
  check_language(CUDA)
endif()
if(GPUPROF_BUILD_CUDA_EXAMPLES AND CMAKE_CUDA_COMPILER)
  # With PTX, which newer GPUs compile for themselves.
  set(CMAKE_CUDA_ARCHITECTURES 75 CACHE STRING "")
  set(CMAKE_CUDA_STANDARD 17)
  enable_language(CUDA)

  # nvcc spends two seconds on CUDA's headers for each file, so the examples are compiled as one.
  # Each main is renamed, and called from a program of its own.
  set(names launch_bound serialized_copies starved_input needless_sync unfused_kernels small_grid
    low_occupancy serial_kernels default_stream slow_kernel)
  set(includes "")
  foreach(name IN LISTS names)
    string(APPEND includes "#define main ${name}_main\n#include \"${name}.cu\"\n#undef main\n")
    file(CONFIGURE OUTPUT generated/${name}.cpp CONTENT "int ${name}_main(int argc, char** argv);
int main(int argc, char** argv) { return ${name}_main(argc, argv); }\n")
    add_executable(${name} ${CMAKE_CURRENT_BINARY_DIR}/generated/${name}.cpp)
    target_link_libraries(${name} PRIVATE cuda_examples)
  endforeach()
  file(CONFIGURE OUTPUT generated/cuda_examples.cu CONTENT "${includes}")
  add_library(cuda_examples STATIC ${CMAKE_CURRENT_BINARY_DIR}/generated/cuda_examples.cu)
  target_include_directories(cuda_examples PRIVATE .)
  # Only a function named main may leave out its return.
  target_compile_options(cuda_examples PRIVATE -Xcompiler=-Werror=return-type)
  target_link_libraries(cuda_examples PUBLIC Threads::Threads ${CMAKE_DL_LIBS})

  find_file(CUBLAS_HEADER cublas_v2.h HINTS ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES} NO_DEFAULT_PATH)
  set(folders ${CMAKE_CUDA_IMPLICIT_LINK_DIRECTORIES} ${CMAKE_CUDA_COMPILER_TOOLKIT_ROOT}/lib)
  list(FILTER folders EXCLUDE REGEX /stubs$)
  find_library(CUBLAS_LIBRARY cublas HINTS ${folders} NO_DEFAULT_PATH)
  if(CUBLAS_HEADER AND CUBLAS_LIBRARY)
    add_executable(precision precision.cu)
    target_link_libraries(precision PRIVATE ${CUBLAS_LIBRARY} Threads::Threads ${CMAKE_DL_LIBS})
  else()
    message(WARNING "The CUDA toolkit has no cuBLAS, so examples/precision is not built")
  endif()
endif()
