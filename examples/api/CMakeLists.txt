cmake_minimum_required(VERSION 3.16)
project(top_kernels CXX)

find_package(gpuprof 0.1 REQUIRED)
add_executable(top_kernels top_kernels.cpp)
target_link_libraries(top_kernels PRIVATE gpuprof::gpuprof)
