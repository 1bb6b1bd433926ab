find_package(Threads REQUIRED)
find_package(SQLite3 3.36 REQUIRED)
find_package(fmt 8 REQUIRED)
find_package(CLI11 REQUIRED)
find_package(ZLIB REQUIRED)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_writer.hpp REQUIRED)
# Its headers alone, since its CMake target would add a shared library.
find_path(TOMLPLUSPLUS_INCLUDE_DIR toml++/toml.h REQUIRED)

# elfutils reads symbols and unwind tables.
add_library(elfutils INTERFACE)
find_path(ELFUTILS_INCLUDE_DIR elfutils/libdw.h REQUIRED)
find_library(ELFUTILS_DW_LIBRARY dw REQUIRED)
find_library(ELFUTILS_ELF_LIBRARY elf REQUIRED)
target_include_directories(elfutils SYSTEM INTERFACE "${ELFUTILS_INCLUDE_DIR}")
target_link_libraries(elfutils INTERFACE "${ELFUTILS_DW_LIBRARY}" "${ELFUTILS_ELF_LIBRARY}" ZLIB::ZLIB)

# Optional. Without it, kernel names over 1,024 bytes stay mangled.
find_library(LIBIBERTY_LIBRARY iberty)
find_path(LIBIBERTY_INCLUDE_DIR libiberty/demangle.h)

# NVIDIA's libraries are loaded at run time, so only their headers are needed.
set(GPUPROF_NVIDIA_ROOT "" CACHE PATH "A CUDA Toolkit, or NVIDIA's wheels unpacked, with include/ in it")
if(GPUPROF_NVIDIA_ROOT)
  set(nvidia_search PATHS "${GPUPROF_NVIDIA_ROOT}" NO_DEFAULT_PATH)
else()
  set(nvidia_search HINTS "${CUDAToolkit_ROOT}" ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda /opt/cuda)
endif()
add_library(nvidia_headers INTERFACE)
foreach(header cupti.h cuda.h nvtx3/nvToolsExtPayload.h)
  unset(folder)
  find_path(folder ${header} ${nvidia_search} PATH_SUFFIXES include extras/CUPTI/include NO_CACHE)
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
find_path(NVML_INCLUDE_DIR nvml.h HINTS "${GPUPROF_NVIDIA_ROOT}" ENV CUDA_HOME /usr/local/cuda /opt/cuda
          "${PROJECT_SOURCE_DIR}/.cache/nvidia/nvml" PATH_SUFFIXES include REQUIRED)
add_library(nvml_header INTERFACE)
target_include_directories(nvml_header SYSTEM INTERFACE "${NVML_INCLUDE_DIR}")
target_link_libraries(nvml_header INTERFACE ${CMAKE_DL_LIBS})
