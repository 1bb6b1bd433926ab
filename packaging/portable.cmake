# The toolchain for glibc 2.28. scripts/package copies it into the conda environment that it describes.
set(GPUPROF_PORTABLE ON)
set(GPUPROF_PORTABLE_ENVIRONMENT "${CMAKE_CURRENT_LIST_DIR}")

set(triple ${CMAKE_HOST_SYSTEM_PROCESSOR}-conda-linux-gnu)
set(CMAKE_C_COMPILER "${CMAKE_CURRENT_LIST_DIR}/bin/${triple}-gcc")
set(CMAKE_CXX_COMPILER "${CMAKE_CURRENT_LIST_DIR}/bin/${triple}-g++")

# Nothing may come from this machine's own /usr.
set(CMAKE_FIND_ROOT_PATH "${CMAKE_CURRENT_LIST_DIR}" "${CMAKE_CURRENT_LIST_DIR}/debian"
                         "${CMAKE_CURRENT_LIST_DIR}/${triple}/sysroot")
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
foreach(kind INCLUDE LIBRARY PACKAGE)
  set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
endforeach()
set(CMAKE_LIBRARY_PATH /usr/lib/${CMAKE_HOST_SYSTEM_PROCESSOR}-linux-gnu)
set(fmt_DIR "${CMAKE_CURRENT_LIST_DIR}/debian${CMAKE_LIBRARY_PATH}/cmake/fmt")

set(CMAKE_BUILD_RPATH "${CMAKE_CURRENT_LIST_DIR}/lib")
# The old kind of RPATH comes before LD_LIBRARY_PATH, where a cluster may have an old SQLite.
set(CMAKE_EXE_LINKER_FLAGS_INIT "-static-libstdc++ -static-libgcc -Wl,--disable-new-dtags")
set(CMAKE_SHARED_LINKER_FLAGS_INIT "${CMAKE_EXE_LINKER_FLAGS_INIT}")
string(APPEND CMAKE_EXE_LINKER_FLAGS_INIT " -Wl,-rpath-link,${CMAKE_CURRENT_LIST_DIR}/lib")
