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
  foreach(name launch_bound serialized_copies starved_input needless_sync)
    add_executable(${name} ${name}.cu)
    target_link_libraries(${name} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
  endforeach()
endif()
