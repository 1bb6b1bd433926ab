set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

foreach(source nvtx_features.c os_calls.c scenario.cpp stress.cpp)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_compile_definitions(${name} PRIVATE _GNU_SOURCE)
  target_link_libraries(${name} PRIVATE nvidia_headers Threads::Threads)
endforeach()

# The sampled program is optimised in every preset, with and without frame pointers.
foreach(variant omit no-omit)
  set(name cpu_work_${variant}_fp)
  add_executable(${name} cpu_work.c)
  target_compile_definitions(${name} PRIVATE _GNU_SOURCE)
  target_compile_options(${name} PRIVATE -O2 -f${variant}-frame-pointer -fno-optimize-sibling-calls
                         -fno-sanitize=all)
  target_link_libraries(${name} PRIVATE nvidia_headers Threads::Threads)
endforeach()
add_executable(without_perf_events without_perf_events.c)
