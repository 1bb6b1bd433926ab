set(shared_library_code POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)

# One library for each folder. Each lists those that it may use, and dependencies point one way.
function(gpuprof_component name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/(main|reader)\\.cpp$")
  add_library(gpuprof_${name} STATIC ${sources})
  target_include_directories(gpuprof_${name} PUBLIC . ../include)
  target_compile_definitions(gpuprof_${name} PRIVATE GPUPROF_VERSION="${PROJECT_VERSION}")
  target_link_libraries(gpuprof_${name} PUBLIC ${ARGN})
  set_target_properties(gpuprof_${name} PROPERTIES ${shared_library_code})
endfunction()

gpuprof_component(base gpuprof::fmt Threads::Threads)
gpuprof_component(trace gpuprof_base)
gpuprof_component(store gpuprof_trace SQLite::SQLite3)
gpuprof_component(import gpuprof_store ZLIB::ZLIB)
gpuprof_component(analysis gpuprof_trace)
target_include_directories(gpuprof_analysis SYSTEM PRIVATE ${TOMLPLUSPLUS_INCLUDE_DIR})
gpuprof_component(report gpuprof_analysis)
gpuprof_component(export gpuprof_analysis gpuprof_store ZLIB::ZLIB)
target_include_directories(gpuprof_export SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
gpuprof_component(viewer gpuprof_export gpuprof_report)
gpuprof_component(api gpuprof_import gpuprof_report)
gpuprof_component(device gpuprof_trace nvml_header)
gpuprof_component(monitor gpuprof_device gpuprof_store)
gpuprof_component(spool Threads::Threads ${CMAKE_DL_LIBS})
gpuprof_component(sampling gpuprof_spool gpuprof_trace elfutils)
gpuprof_component(capture gpuprof_device gpuprof_sampling gpuprof_spool gpuprof_store nvidia_headers)
gpuprof_component(selftest gpuprof_analysis nvidia_headers)
gpuprof_component(cli gpuprof_capture gpuprof_export gpuprof_import gpuprof_monitor gpuprof_report
                  gpuprof_selftest gpuprof_viewer CLI11::CLI11)

# The spool's reader is kept out of the target, so it is built with the code that uses it.
target_sources(gpuprof_capture PRIVATE spool/reader.cpp)

# toml++ is slow to compile, and only this file needs it.
set_source_files_properties(analysis/budget_file.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

if(LIBIBERTY_LIBRARY AND LIBIBERTY_INCLUDE_DIR)
  target_compile_definitions(gpuprof_trace PRIVATE GPUPROF_HAVE_LIBIBERTY)
  target_link_libraries(gpuprof_trace PRIVATE ${LIBIBERTY_LIBRARY})
endif()

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS selftest/kernels.ptx)
file(READ selftest/kernels.ptx ptx)
file(CONFIGURE OUTPUT generated/selftest/kernels.ptx.inc CONTENT "R\"ptx(@ptx@)ptx\"\n" @ONLY)
target_include_directories(gpuprof_selftest PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)

file(GLOB web_sources CONFIGURE_DEPENDS viewer/web/*.js viewer/web/*.css)
set(embed_viewer ${PROJECT_SOURCE_DIR}/cmake/EmbedViewer.cmake)
set(viewer_assets ${CMAKE_CURRENT_BINARY_DIR}/generated/viewer/assets.cpp)
add_custom_command(
  OUTPUT ${viewer_assets} DEPENDS ${embed_viewer} ${web_sources} VERBATIM
  COMMAND ${CMAKE_COMMAND} -DWEB=${CMAKE_CURRENT_SOURCE_DIR}/viewer/web -DOUTPUT=${viewer_assets} -P ${embed_viewer})
target_sources(gpuprof_viewer PRIVATE ${viewer_assets})
set_source_files_properties(${viewer_assets} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# nvprof stores calls by number, and CUPTI's headers have the names.
foreach(api runtime driver)
  file(STRINGS ${CUPTI_INCLUDE_DIR}/cupti_${api}_cbid.h calls REGEX "_TRACE_CBID_cu[A-Za-z0-9_]+ *= *[0-9]+")
  list(TRANSFORM calls REPLACE ".*_TRACE_CBID_([A-Za-z0-9_]+) *= *([0-9]+).*" "{\\2, \"\\1\"},")
  list(JOIN calls "\n" calls)
  file(CONFIGURE OUTPUT generated/import/${api}_calls.inc CONTENT "@calls@\n" @ONLY)
endforeach()
target_include_directories(gpuprof_import PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)

add_executable(gpuprof cli/main.cpp)
target_link_libraries(gpuprof PRIVATE gpuprof_cli)
set_target_properties(gpuprof PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# The public API. Its file has its soname and no link to it, since a wheel cannot hold links.
add_library(gpuprof_library SHARED $<TARGET_OBJECTS:gpuprof_api>)
add_library(gpuprof::gpuprof ALIAS gpuprof_library)
target_link_libraries(gpuprof_library PRIVATE gpuprof_api)
target_include_directories(gpuprof_library INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(gpuprof_library INTERFACE cxx_std_17)
target_link_options(gpuprof_library PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/api/exports.map")
set_target_properties(gpuprof_library PROPERTIES OUTPUT_NAME gpuprof EXPORT_NAME gpuprof SOVERSION 0
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# The library that NVTX and the driver load into the target.
file(GLOB_RECURSE collector_sources CONFIGURE_DEPENDS collector/*.cpp)
add_library(gpuprof_collector SHARED ${collector_sources})
target_link_libraries(gpuprof_collector PRIVATE gpuprof_spool nvidia_headers)
set_target_properties(gpuprof_collector PROPERTIES ${shared_library_code}
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/gpuprof
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/collector/exports.map)
target_compile_options(gpuprof_collector PRIVATE -fno-plt)
target_link_options(gpuprof_collector PRIVATE
  "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/collector/exports.map"
  LINKER:-z,nodelete LINKER:-z,now LINKER:--gc-sections)
if(NOT GPUPROF_SANITIZE)
  # Its own C++ runtime, so that it cannot clash with the target's.
  target_link_options(gpuprof_collector PRIVATE -static-libstdc++ -static-libgcc LINKER:-z,defs)
endif()
add_dependencies(gpuprof gpuprof_collector)

# A library that is preloaded only when its trace is chosen. It records through the collector, and
# has no C++ runtime, so that cancellation and exceptions pass through it untouched.
function(gpuprof_hook_library name)
  set(target gpuprof_${name})
  file(GLOB sources CONFIGURE_DEPENDS hooks/${name}/*.cpp)
  add_library(${target} MODULE ${sources})
  target_include_directories(${target} PRIVATE .)
  target_link_libraries(${target} PRIVATE gpuprof_collector Threads::Threads ${CMAKE_DL_LIBS})
  target_compile_options(${target} PRIVATE -fno-exceptions -fasynchronous-unwind-tables -fno-plt
                         -fno-sanitize=all -U_GLIBCXX_ASSERTIONS)
  target_link_options(${target} PRIVATE LINKER:--as-needed LINKER:-z,now)
  set_target_properties(${target} PROPERTIES
    CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON BUILD_WITH_INSTALL_RPATH ON
    INSTALL_RPATH $ORIGIN LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/gpuprof)
  set(versions ${CMAKE_CURRENT_SOURCE_DIR}/hooks/${name}/versions.map)
  if(EXISTS ${versions})
    target_link_options(${target} PRIVATE LINKER:--version-script=${versions})
    set_target_properties(${target} PROPERTIES LINK_DEPENDS ${versions})
  endif()
  add_dependencies(gpuprof ${target})
  install(TARGETS ${target} LIBRARY DESTINATION lib/gpuprof)
endfunction()

gpuprof_hook_library(osrt)
gpuprof_hook_library(cudnn)
gpuprof_hook_library(mpi)
gpuprof_hook_library(openmp)
if(GPUPROF_SANITIZE)
  target_compile_definitions(gpuprof_capture PRIVATE GPUPROF_SANITIZED)
endif()

# Merging the fields of a record into vector loads stalls on the narrower stores just before them.
foreach(target gpuprof_collector gpuprof_capture gpuprof_store)
  target_compile_options(${target} PRIVATE -fno-tree-slp-vectorize)
endforeach()
