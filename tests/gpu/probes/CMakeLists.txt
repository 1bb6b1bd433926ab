# The GPU kit's probes: a program for each .cpp file here. scripts/gpu-kit builds this project.
cmake_minimum_required(VERSION 3.22)
# With PTX, which other GPUs compile for themselves.
set(CMAKE_CUDA_ARCHITECTURES 75-virtual 80-real 90-real CACHE STRING "")
project(gpu_kit_probes LANGUAGES CXX CUDA)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CUDA_STANDARD 17)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
# The kit names the folder of the CUPTI that the GPU's machine has.
set(CMAKE_SKIP_RPATH ON)
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-O1;-Wall;-Wextra;-Wno-missing-field-initializers>")

find_package(Threads REQUIRED)
list(GET CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES 0 headers)
set(roots ${headers}/.. ${CMAKE_CUDA_COMPILER_TOOLKIT_ROOT}/extras/CUPTI)
find_path(CUPTI_HEADERS cupti_pmsampling.h HINTS ${roots} PATH_SUFFIXES include REQUIRED)
find_library(CUPTI_LIBRARY cupti HINTS ${roots} PATH_SUFFIXES lib lib64 REQUIRED)

add_library(support STATIC support/kernels.cu support/probe.cpp support/activity.cpp)
target_include_directories(support SYSTEM PUBLIC ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES} ${CUPTI_HEADERS})
target_link_libraries(support PUBLIC ${CUPTI_LIBRARY} Threads::Threads ${CMAKE_DL_LIBS})
# A probe that runs under gpuprof must not bring a CUPTI of its own.
target_link_options(support PUBLIC LINKER:--as-needed -s)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE support)
endforeach()
