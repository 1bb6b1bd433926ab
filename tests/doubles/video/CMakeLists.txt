# Stand-ins for the driver's libraries, on which a real ffmpeg encodes and decodes with no GPU.
find_path(FFNVCODEC_INCLUDE_DIR ffnvcodec/nvEncodeAPI.h)
if(NOT FFNVCODEC_INCLUDE_DIR)
  message(STATUS "No ffnvcodec headers for the video tests; they are in libffmpeg-nvenc-dev")
  return()
endif()

add_library(ffnvcodec_headers INTERFACE)
target_include_directories(ffnvcodec_headers SYSTEM INTERFACE ${FFNVCODEC_INCLUDE_DIR})

function(add_video_double name file_name)
  set(target video_${name}_double)
  add_library(${target} SHARED ${name}.c common.c)
  target_compile_definitions(${target} PRIVATE _GNU_SOURCE)
  target_link_libraries(${target} PRIVATE ffnvcodec_headers)
  # ffmpeg unloads them, which would write the counts more than once.
  target_link_options(${target} PRIVATE LINKER:-z,nodelete)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${file_name} SOVERSION 1 C_STANDARD 11
                        C_VISIBILITY_PRESET hidden
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/doubles/video)
endfunction()
add_video_double(cuda cuda)
add_video_double(nvenc nvidia-encode)
add_video_double(nvdec nvcuvid)

add_executable(video_decoder ../../targets/video_decoder.c)
target_compile_definitions(video_decoder PRIVATE _GNU_SOURCE)
target_link_libraries(video_decoder PRIVATE ffnvcodec_headers video_nvdec_double)
set_target_properties(video_decoder PROPERTIES C_STANDARD 11 RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
