# The hooks of Vulkan, OpenGL and the codecs. Each is left out if what it is generated from is missing.
# Headers and registries are the same for every processor, so a cross build takes the host's.

find_package(Python3 3.9 COMPONENTS Interpreter QUIET)
set(system_data PATHS /usr/share /usr/local/share $ENV{VULKAN_SDK}/share NO_CMAKE_FIND_ROOT_PATH)
set(system_headers PATHS /usr/include /usr/local/include $ENV{VULKAN_SDK}/include NO_CMAKE_FIND_ROOT_PATH)
find_file(VULKAN_REGISTRY vulkan/registry/vk.xml ${system_data})
find_path(VULKAN_HEADERS vulkan/vk_layer.h ${system_headers})
find_path(OPENGL_REGISTRY glx.xml ${system_data} PATH_SUFFIXES khronos-api opengl)
find_path(EGL_HEADERS EGL/eglext.h ${system_headers})
find_path(FFNVCODEC_HEADERS ffnvcodec/nvEncodeAPI.h ${system_headers})
find_file(NVJPEG_HEADER nvjpeg.h HINTS ${nvidia_roots} "${PROJECT_SOURCE_DIR}/.cache/nvidia/nvjpeg" ${toolkits}
          PATH_SUFFIXES include NO_CMAKE_FIND_ROOT_PATH)

set(wrappers ${CMAKE_CURRENT_BINARY_DIR}/generated/wrappers)
set(generator ${CMAKE_CURRENT_LIST_DIR}/generate_wrappers.py)
file(MAKE_DIRECTORY ${wrappers})

# Sets `has_hooks`. The packages must have them all.
function(gpuprof_look_for trace packages)
  set(has_hooks ${Python3_FOUND})
  foreach(variable IN LISTS ARGN)
    if(NOT ${variable})
      set(has_hooks OFF)
    endif()
  endforeach()
  if(NOT has_hooks AND GPUPROF_PORTABLE)
    message(FATAL_ERROR "-t ${trace} needs Python 3.9 or later and ${packages}.")
  elseif(NOT has_hooks)
    message(WARNING "-t ${trace} is left out. It needs Python 3.9 or later and ${packages}.")
  endif()
  set(has_hooks ${has_hooks} PARENT_SCOPE)
endfunction()

# At configure time, so that the linters find the lists too.
function(gpuprof_generate_wrappers list)
  execute_process(COMMAND ${Python3_EXECUTABLE} ${generator} ${list} ${wrappers}/${list}.new ${ARGN}
                  COMMAND_ERROR_IS_FATAL ANY)
  configure_file(${wrappers}/${list}.new ${wrappers}/${list}.inc COPYONLY)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${generator} ${ARGN})
endfunction()

# Links to the folders alone, since the rest of /usr/include would hide a cross compiler's headers.
function(gpuprof_link_headers root)
  foreach(folder IN LISTS ARGN)
    file(CREATE_LINK ${root}/${folder} ${wrappers}/${folder} SYMBOLIC)
  endforeach()
endfunction()

if(VULKAN_HEADERS)
  file(STRINGS ${VULKAN_HEADERS}/vulkan/vulkan_core.h has_vulkan_1_3 REGEX "#define VK_VERSION_1_3")
endif()
gpuprof_look_for(vulkan "Vulkan's headers and registry, 1.3 or later (libvulkan-dev on Debian)"
                 VULKAN_REGISTRY has_vulkan_1_3)
if(has_hooks)
  gpuprof_generate_wrappers(vulkan ${VULKAN_REGISTRY} ${VULKAN_HEADERS}/vulkan/vulkan_core.h)
  gpuprof_link_headers(${VULKAN_HEADERS} vulkan vk_video)
  gpuprof_hook_library(vulkan)
  target_include_directories(gpuprof_vulkan SYSTEM PRIVATE ${wrappers})
  # Unlike the other hooks it has a C++ runtime, which versions.map keeps to itself. Vulkan's structs
  # are meant to be filled in part.
  target_compile_options(gpuprof_vulkan PRIVATE -fexceptions -Wno-missing-field-initializers)
  target_link_options(gpuprof_vulkan PRIVATE -static-libstdc++ -static-libgcc LINKER:-z,nodelete LINKER:--gc-sections)
  configure_file(${CMAKE_CURRENT_LIST_DIR}/vulkan/layer.json
                 ${PROJECT_BINARY_DIR}/lib/gpuprof/vulkan/implicit_layer.d/gpuprof.json COPYONLY)
  install(DIRECTORY ${PROJECT_BINARY_DIR}/lib/gpuprof/vulkan DESTINATION lib/gpuprof)
endif()

gpuprof_look_for(opengl "OpenGL's registry and EGL's headers (khronos-api and libegl-dev on Debian)"
                 OPENGL_REGISTRY EGL_HEADERS)
if(has_hooks)
  gpuprof_generate_wrappers(opengl ${OPENGL_REGISTRY}/gl.xml ${OPENGL_REGISTRY}/glx.xml ${EGL_HEADERS}/EGL/egl.h
                            ${EGL_HEADERS}/EGL/eglext.h)
  gpuprof_hook_library(opengl)
  target_include_directories(gpuprof_opengl SYSTEM PRIVATE ${wrappers})
  target_link_options(gpuprof_opengl PRIVATE LINKER:-Bsymbolic-functions)
endif()

gpuprof_look_for(nvvideo "NVIDIA's codec headers (libffmpeg-nvenc-dev on Debian) and nvjpeg.h (scripts/build fetches it)"
                 FFNVCODEC_HEADERS NVJPEG_HEADER)
if(has_hooks)
  set(codecs ${FFNVCODEC_HEADERS}/ffnvcodec)
  gpuprof_generate_wrappers(nvvideo ${codecs}/nvEncodeAPI.h ${codecs}/dynlink_cuviddec.h ${codecs}/dynlink_nvcuvid.h
                            ${NVJPEG_HEADER})
  gpuprof_generate_wrappers(nvenc ${codecs}/nvEncodeAPI.h)
  gpuprof_link_headers(${FFNVCODEC_HEADERS} ffnvcodec)
  gpuprof_hook_library(nvvideo)
  # functions.cpp defines, with untyped arguments, a function that the header of encoder_table.cpp declares.
  set_target_properties(gpuprof_nvvideo PROPERTIES UNITY_BUILD OFF)
  target_include_directories(gpuprof_nvvideo SYSTEM PRIVATE ${wrappers})
  target_link_options(gpuprof_nvvideo PRIVATE LINKER:-Bsymbolic-functions)
endif()
