set(shared_library_code POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)

# The headers that nearly every component includes are parsed once.
file(CONFIGURE OUTPUT generated/precompiled.cpp CONTENT "")
add_library(gpuprof_precompiled OBJECT ${CMAKE_CURRENT_BINARY_DIR}/generated/precompiled.cpp)
target_precompile_headers(gpuprof_precompiled PRIVATE <algorithm> <chrono> <deque> <filesystem> <functional> <map>
  <memory_resource> <mutex> <set> <span> <thread> <variant> <fmt/format.h> <fmt/ranges.h> <nlohmann/json.hpp>)
target_link_libraries(gpuprof_precompiled PRIVATE gpuprof::fmt nlohmann_json::nlohmann_json Threads::Threads)
set_target_properties(gpuprof_precompiled PROPERTIES ${shared_library_code})

# A library of the sources in FOLDERS. It may use only those in USES, so dependencies point one way.
function(gpuprof_component name)
  cmake_parse_arguments(PARSE_ARGV 1 "" "" "" "FOLDERS;USES")
  list(TRANSFORM _FOLDERS APPEND /*.cpp)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${_FOLDERS})
  add_library(gpuprof_${name} STATIC ${sources})
  target_include_directories(gpuprof_${name} PUBLIC . ../include PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
  target_compile_definitions(gpuprof_${name} PRIVATE GPUPROF_VERSION="${PROJECT_VERSION}")
  target_link_libraries(gpuprof_${name} PUBLIC ${_USES})
  set_target_properties(gpuprof_${name} PROPERTIES ${shared_library_code})
  if(NOT name STREQUAL spool)
    target_precompile_headers(gpuprof_${name} REUSE_FROM gpuprof_precompiled)
  endif()
endfunction()

gpuprof_component(base FOLDERS base USES gpuprof::fmt nlohmann_json::nlohmann_json Threads::Threads)
gpuprof_component(model FOLDERS events model USES gpuprof_base)
gpuprof_component(storage FOLDERS storage USES gpuprof_model SQLite::SQLite3 ZLIB::ZLIB isal)
gpuprof_component(analysis FOLDERS analysis USES gpuprof_model)
gpuprof_component(reports FOLDERS output/tables output/reports output/data output/job output/verdicts USES gpuprof_analysis)
gpuprof_component(timelines FOLDERS output/timeline output/viewer USES gpuprof_reports gpuprof_storage)
gpuprof_component(machine FOLDERS machine USES gpuprof_analysis gpuprof_storage nvidia_headers nvml_header)
gpuprof_component(spool FOLDERS inject/spool inject/cpython USES Threads::Threads ${CMAKE_DL_LIBS})
gpuprof_component(record FOLDERS record USES gpuprof_machine gpuprof_spool elfutils)
gpuprof_component(cli FOLDERS cli/checks cli/commands cli/flags USES gpuprof_record gpuprof_timelines CLI11::CLI11)
gpuprof_component(api FOLDERS api USES gpuprof_cli nvidia_headers ${CMAKE_DL_LIBS})
target_include_directories(gpuprof_analysis SYSTEM PRIVATE ${TOMLPLUSPLUS_INCLUDE_DIR})
target_include_directories(gpuprof_timelines SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})

# toml++ is slow to compile, and only this file needs it.
set_source_files_properties(analysis/gates/budget_file.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# Little time is spent in this code, and -O1 compiles it a third sooner.
set(cold_code $<$<CONFIG:Release>:-O1>)
set_source_files_properties(analysis/gates/budget_file.cpp PROPERTIES COMPILE_OPTIONS ${cold_code})
target_compile_options(gpuprof_machine PRIVATE ${cold_code})
target_compile_options(gpuprof_cli PRIVATE ${cold_code})

target_link_libraries(gpuprof_model PRIVATE ${LIBIBERTY_LIBRARY})

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS machine/selftest/kernels.ptx)
file(READ machine/selftest/kernels.ptx ptx)
file(CONFIGURE OUTPUT generated/machine/selftest/kernels.ptx.inc CONTENT "R\"ptx(@ptx@)ptx\"\n" @ONLY)

file(GLOB_RECURSE web_sources CONFIGURE_DEPENDS output/viewer/web/*.js output/viewer/web/*.css)
set(embed_viewer ${PROJECT_SOURCE_DIR}/cmake/EmbedViewer.cmake)
set(viewer_assets ${CMAKE_CURRENT_BINARY_DIR}/generated/viewer/assets.cpp)
add_custom_command(
  OUTPUT ${viewer_assets} DEPENDS ${embed_viewer} ${web_sources} VERBATIM
  COMMAND ${CMAKE_COMMAND} -DWEB=${CMAKE_CURRENT_SOURCE_DIR}/output/viewer/web -DOUTPUT=${viewer_assets} -P ${embed_viewer})
target_sources(gpuprof_timelines PRIVATE ${viewer_assets})
set_source_files_properties(${viewer_assets} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# nvprof stores calls by number, and CUPTI's headers have the names.
foreach(api runtime driver)
  file(STRINGS ${CUPTI_INCLUDE_DIR}/cupti_${api}_cbid.h calls REGEX "_TRACE_CBID_cu[A-Za-z0-9_]+ *= *[0-9]+")
  list(TRANSFORM calls REPLACE ".*_TRACE_CBID_([A-Za-z0-9_]+) *= *([0-9]+).*" "{\\2, \"\\1\"},")
  list(JOIN calls "\n" calls)
  file(CONFIGURE OUTPUT generated/import/${api}_calls.inc CONTENT "@calls@\n" @ONLY)
endforeach()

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

# With PYTHONPATH=build/python, `import gpuprof` finds the library as an installed copy does.
file(GLOB python_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/python/gpuprof/*.py ${PROJECT_SOURCE_DIR}/python/gpuprof/py.typed)
foreach(source IN LISTS python_sources)
  cmake_path(GET source FILENAME name)
  set(copy ${PROJECT_BINARY_DIR}/python/gpuprof/${name})
  add_custom_command(OUTPUT ${copy} DEPENDS ${source} COMMAND ${CMAKE_COMMAND} -E copy ${source} ${copy} VERBATIM)
  list(APPEND python_copies ${copy})
endforeach()
add_custom_target(gpuprof_python_package ALL DEPENDS ${python_copies} gpuprof_library)

# The library that NVTX and the driver load into the target.
file(GLOB_RECURSE collector_sources CONFIGURE_DEPENDS inject/runtime/*.cpp inject/nvtx/*.cpp inject/cupti/*.cpp
  inject/python/*.cpp)
add_library(gpuprof_collector SHARED ${collector_sources})
target_link_libraries(gpuprof_collector PRIVATE gpuprof_spool nvidia_headers)
set_target_properties(gpuprof_collector PROPERTIES ${shared_library_code}
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/gpuprof
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/inject/runtime/exports.map)
target_compile_options(gpuprof_collector PRIVATE -fno-plt)
target_link_options(gpuprof_collector PRIVATE
  "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/inject/runtime/exports.map"
  LINKER:-z,nodelete LINKER:-z,now LINKER:--gc-sections)
if(NOT GPUPROF_SANITIZE)
  # Its own C++ runtime, so that it cannot clash with the target's.
  target_link_options(gpuprof_collector PRIVATE -static-libstdc++ -static-libgcc LINKER:-z,defs)
endif()
add_dependencies(gpuprof gpuprof_collector)

# A library that is loaded only when its trace is chosen. It records through the collector, and
# has no C++ runtime, so that cancellation and exceptions pass through it untouched.
function(gpuprof_hook_library name)
  set(target gpuprof_${name})
  file(GLOB sources CONFIGURE_DEPENDS inject/hooks/${name}/*.cpp)
  add_library(${target} MODULE ${sources})
  target_include_directories(${target} PRIVATE .)
  target_link_libraries(${target} PRIVATE gpuprof_collector Threads::Threads ${CMAKE_DL_LIBS})
  target_compile_options(${target} PRIVATE -fno-exceptions -fasynchronous-unwind-tables -fno-plt
                         -fno-sanitize=all -U_GLIBCXX_ASSERTIONS)
  target_link_options(${target} PRIVATE LINKER:--as-needed LINKER:-z,now)
  set_target_properties(${target} PROPERTIES
    CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON BUILD_WITH_INSTALL_RPATH ON
    INSTALL_RPATH $ORIGIN LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/gpuprof)
  set(versions ${CMAKE_CURRENT_SOURCE_DIR}/inject/hooks/${name}/versions.map)
  if(EXISTS ${versions})
    target_link_options(${target} PRIVATE LINKER:--version-script=${versions})
    set_target_properties(${target} PROPERTIES LINK_DEPENDS ${versions})
  endif()
  add_dependencies(gpuprof ${target})
  install(TARGETS ${target} LIBRARY DESTINATION lib/gpuprof)
endfunction()

gpuprof_hook_library(osrt)
gpuprof_hook_library(python)
gpuprof_hook_library(cudnn)
gpuprof_hook_library(mpi)
gpuprof_hook_library(ucx)
gpuprof_hook_library(oshmem)
gpuprof_hook_library(openacc)
include(inject/hooks/pytorch/PyTorch.cmake)
include(inject/hooks/Graphics.cmake)
if(OMP_TOOLS_HEADER)
  gpuprof_hook_library(openmp)
  # A copy, since the other headers of clang's folder would hide the compiler's own.
  configure_file(${OMP_TOOLS_HEADER} ompt/omp-tools.h COPYONLY)
  target_include_directories(gpuprof_openmp SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/ompt)
endif()

# Merging the fields of a record into vector loads stalls on the narrower stores just before them.
foreach(target gpuprof_collector gpuprof_record gpuprof_storage gpuprof_timelines)
  target_compile_options(${target} PRIVATE -fno-tree-slp-vectorize)
endforeach()
