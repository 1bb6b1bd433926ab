cmake_minimum_required(VERSION 3.22)
project(gpuprof VERSION 0.1.0 LANGUAGES C CXX)

option(GPUPROF_BUILD_TESTS "Build the tests and benchmarks" OFF)
option(GPUPROF_BUILD_CUDA_EXAMPLES "Build the CUDA examples, if there is an nvcc" ON)
set(GPUPROF_SANITIZE "" CACHE STRING "Passed to -fsanitize=, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# Each folder is compiled as one file, which builds faster and lets hot paths inline.
option(CMAKE_UNITY_BUILD "" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

# GCC spends a tenth of its time collecting garbage, so it may first take half a core's memory.
cmake_host_system_information(RESULT memory QUERY TOTAL_PHYSICAL_MEMORY)
cmake_host_system_information(RESULT cores QUERY NUMBER_OF_LOGICAL_CORES)
math(EXPR heap_kilobytes "${memory} * 512 / ${cores}")
add_compile_options("$<$<COMPILE_LANG_AND_ID:CXX,GNU>:--param=ggc-min-heapsize=${heap_kilobytes}>")

# GCC 12 warns of overlaps within std::string that cannot happen.
add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:-Wall;-Wextra;$<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>>")
if(GPUPROF_SANITIZE)
  add_compile_options(
    "$<$<COMPILE_LANGUAGE:C,CXX>:-fsanitize=${GPUPROF_SANITIZE};-fno-sanitize-recover=all>")
  add_link_options(-fsanitize=${GPUPROF_SANITIZE})
  add_compile_definitions(GPUPROF_SANITIZED)
endif()

include(cmake/Dependencies.cmake)
add_subdirectory(src)
add_subdirectory(examples)
include(cmake/Install.cmake)
if(GPUPROF_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
