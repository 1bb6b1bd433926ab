add_executable(nvtx_flood nvtx_flood.cpp)
target_link_libraries(nvtx_flood PRIVATE nvidia_headers)

add_executable(os_call_flood os_call_flood.cpp)
target_link_libraries(os_call_flood PRIVATE Threads::Threads)
add_executable(cpu_bound cpu_bound.cpp)

add_executable(sqlite_pages sqlite_pages.cpp)
target_link_libraries(sqlite_pages PRIVATE gpuprof_storage)

if(TARGET cupti_double13)
  add_executable(cupti_records cupti_records.cpp)
  target_link_libraries(cupti_records PRIVATE cupti_double13)
endif()
