# Whatever is missing is reported at once, at the end, with the packages that provide it.
set(missing "")
set(missing_debian "")
set(missing_fedora "")
macro(gpuprof_need found what debian fedora)
  if(NOT ${found})
    string(APPEND missing "  ${what}\n")
    string(APPEND missing_debian " ${debian}")
    string(APPEND missing_fedora " ${fedora}")
  endif()
endmacro()

find_package(Threads REQUIRED)
find_package(SQLite3 3.36 QUIET)
gpuprof_need(SQLite3_FOUND "SQLite 3.36 or later" libsqlite3-dev sqlite-devel)
find_package(fmt 8 QUIET)
gpuprof_need(fmt_FOUND "{fmt} 8 or later" libfmt-dev fmt-devel)
find_package(CLI11 QUIET)
gpuprof_need(CLI11_FOUND "CLI11" libcli11-dev cli11-devel)
find_package(nlohmann_json 3.10 QUIET)
gpuprof_need(nlohmann_json_FOUND "nlohmann/json 3.10 or later" nlohmann-json3-dev json-devel)
find_package(ZLIB QUIET)
gpuprof_need(ZLIB_FOUND "zlib" zlib1g-dev zlib-devel)
find_path(ISAL_INCLUDE_DIR isa-l/igzip_lib.h)
find_library(ISAL_LIBRARY isal)
if(ISAL_INCLUDE_DIR AND ISAL_LIBRARY)
  add_library(isal INTERFACE)
  target_include_directories(isal SYSTEM INTERFACE "${ISAL_INCLUDE_DIR}")
  target_link_libraries(isal INTERFACE "${ISAL_LIBRARY}")
  set(have_isal ON)
endif()
gpuprof_need(have_isal "ISA-L" libisal-dev isa-l-devel)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_writer.hpp)
gpuprof_need(PROTOZERO_INCLUDE_DIR "protozero" libprotozero-dev protozero-devel)
# Its headers alone, since its CMake target would add a shared library.
find_path(TOMLPLUSPLUS_INCLUDE_DIR toml++/toml.h)
gpuprof_need(TOMLPLUSPLUS_INCLUDE_DIR "toml++" libtomlplusplus-dev tomlplusplus-devel)

# elfutils reads symbols and unwind tables.
find_path(ELFUTILS_INCLUDE_DIR elfutils/libdw.h)
find_library(ELFUTILS_DW_LIBRARY dw)
find_library(ELFUTILS_ELF_LIBRARY elf)
if(ELFUTILS_INCLUDE_DIR AND ELFUTILS_DW_LIBRARY AND ELFUTILS_ELF_LIBRARY)
  add_library(elfutils INTERFACE)
  target_include_directories(elfutils SYSTEM INTERFACE "${ELFUTILS_INCLUDE_DIR}")
  target_link_libraries(elfutils INTERFACE "${ELFUTILS_DW_LIBRARY}" "${ELFUTILS_ELF_LIBRARY}" ZLIB::ZLIB)
  set(have_elfutils ON)
endif()
gpuprof_need(have_elfutils "elfutils (libdw and libelf)" libdw-dev elfutils-devel)

# Optional, except in the packages. It is the same for every processor, and comes among clang's headers.
file(GLOB clang_headers /usr/lib/llvm-*/lib/clang/*/include /usr/lib*/clang/*/include)
find_file(OMP_TOOLS_HEADER omp-tools.h PATHS ${clang_headers} NO_CMAKE_FIND_ROOT_PATH)
if(GPUPROF_PORTABLE)
  gpuprof_need(OMP_TOOLS_HEADER "omp-tools.h" libomp-dev libomp-devel)
elseif(NOT OMP_TOOLS_HEADER)
  message(WARNING "omp-tools.h was not found, so -t openmp is left out. "
                  "It is in libomp-dev (Debian, Ubuntu) or libomp-devel (Fedora).")
endif()

# A failure is not cached, so that installing the package cures it.
if(NOT GPUPROF_HAVE_STATIC_RUNTIME)
  try_compile(GPUPROF_HAVE_STATIC_RUNTIME "${PROJECT_BINARY_DIR}"
              "${CMAKE_CURRENT_LIST_DIR}/static_runtime.cpp" LINK_OPTIONS -static-libstdc++ -static-libgcc)
endif()
gpuprof_need(GPUPROF_HAVE_STATIC_RUNTIME "a C++20 compiler with the static libstdc++" g++ libstdc++-static)

if(missing)
  message(FATAL_ERROR "gpuprof cannot be built without:\n${missing}" "To install them:\n"
          "  Debian or Ubuntu: apt-get install${missing_debian}\n"
          "  Fedora:           dnf install${missing_fedora}\n"
          "If they are in a prefix of your own, name it in CMAKE_PREFIX_PATH.")
endif()

if(GPUPROF_PORTABLE)
  # Its shared library would need libstdc++. What that library would hold stays out of line, or
  # compiling a flattened function that formats takes gigabytes and never ends.
  target_compile_definitions(fmt::fmt-header-only INTERFACE "FMT_API=__attribute__((noinline))")
  add_library(gpuprof::fmt ALIAS fmt::fmt-header-only)
else()
  add_library(gpuprof::fmt ALIAS fmt::fmt)
endif()

# The C++ runtime's demangler refuses names over 1,024 bytes, and puts no bound on what it writes.
find_library(LIBIBERTY_LIBRARY iberty REQUIRED)
find_path(LIBIBERTY_INCLUDE_DIR libiberty/demangle.h REQUIRED)

# NVIDIA's libraries are loaded at run time, so only their headers are needed. They are the same for
# every processor, so a cross build takes them from outside its sysroot.
set(GPUPROF_NVIDIA_ROOT "" CACHE PATH "A CUDA Toolkit, or NVIDIA's wheels unpacked, with include/ in it")
if(GPUPROF_NVIDIA_ROOT)
  set(nvidia_roots "${GPUPROF_NVIDIA_ROOT}")
elseif(SKBUILD)
  # The build requirements in pyproject.toml.
  list(TRANSFORM CMAKE_PREFIX_PATH APPEND /nvidia/cu13 OUTPUT_VARIABLE nvidia_roots)
endif()
set(toolkits ${CUDAToolkit_ROOT} $ENV{CUDA_HOME} $ENV{CUDA_PATH} /usr/local/cuda /opt/cuda)
if(GPUPROF_NVIDIA_ROOT)
  set(nvidia_search PATHS ${nvidia_roots} NO_DEFAULT_PATH)
else()
  set(nvidia_search HINTS ${nvidia_roots} ${toolkits})
endif()
add_library(nvidia_headers INTERFACE)
foreach(header cupti.h cuda.h nvtx3/nvToolsExtPayload.h)
  unset(folder)
  find_path(folder ${header} ${nvidia_search} PATH_SUFFIXES include extras/CUPTI/include
            NO_CMAKE_FIND_ROOT_PATH NO_CACHE)
  if(NOT folder)
    message(FATAL_ERROR "NVIDIA's ${header} was not found. Run scripts/build, which fetches it, "
                        "or set GPUPROF_NVIDIA_ROOT to a CUDA Toolkit 12.9 or later.")
  endif()
  target_include_directories(nvidia_headers SYSTEM INTERFACE "${folder}")
  if(header STREQUAL cupti.h)
    set(CUPTI_INCLUDE_DIR "${folder}")
  endif()
endforeach()
target_link_libraries(nvidia_headers INTERFACE ${CMAKE_DL_LIBS})

# Some toolkits come without it.
find_path(NVML_INCLUDE_DIR nvml.h HINTS ${nvidia_roots} "${PROJECT_SOURCE_DIR}/.cache/nvidia/nvml" ${toolkits}
          PATH_SUFFIXES include NO_CMAKE_FIND_ROOT_PATH)
if(NOT NVML_INCLUDE_DIR)
  message(FATAL_ERROR "NVIDIA's nvml.h was not found. Run scripts/build, which fetches it, "
                      "or set NVML_INCLUDE_DIR to its folder.")
endif()
add_library(nvml_header INTERFACE)
target_include_directories(nvml_header SYSTEM INTERFACE "${NVML_INCLUDE_DIR}")
target_link_libraries(nvml_header INTERFACE ${CMAKE_DL_LIBS})
