# Runs at install time. Ships the shared libraries that `program` takes from `environment`.
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES "${program}" RESOLVED_DEPENDENCIES_VAR libraries
     PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread|util)\\.so")
foreach(library IN LISTS libraries)
  cmake_path(IS_PREFIX environment "${library}" NORMALIZE is_portable)
  if(NOT is_portable)
    message(FATAL_ERROR "${library} is not from ${environment}, so it may need a newer glibc")
  endif()
  # As one file with the name that the loader asks for, since a wheel cannot hold links.
  cmake_path(GET library FILENAME name)
  file(REAL_PATH "${library}" file)
  file(INSTALL "${file}" DESTINATION "${CMAKE_INSTALL_PREFIX}/lib/gpuprof/bundled" RENAME "${name}" TYPE FILE)
endforeach()
