set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

foreach(source handlers.c isolation.c nvtx_features.c os_calls.c scenario.cpp stress.cpp)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_compile_definitions(${name} PRIVATE _GNU_SOURCE)
  target_link_libraries(${name} PRIVATE nvidia_headers Threads::Threads)
endforeach()

# Looking a function up on first use would overflow its small stacks by itself.
target_link_options(handlers PRIVATE LINKER:-z,now)
add_library(isolated_plugin MODULE isolated_plugin.c)
target_link_libraries(isolated_plugin PRIVATE nvidia_headers)
set_target_properties(isolated_plugin PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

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
