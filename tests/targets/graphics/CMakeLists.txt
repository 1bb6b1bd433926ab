set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
# The files have static names in common.
set(CMAKE_UNITY_BUILD OFF)

find_package(Vulkan QUIET)
find_package(OpenGL QUIET COMPONENTS OpenGL EGL OPTIONAL_COMPONENTS GLX)
find_package(X11 QUIET)
find_program(GLSLANG_VALIDATOR glslangValidator)

function(add_renderer name)
  add_executable(${name} workload.c ${ARGN})
  target_compile_definitions(${name} PRIVATE _GNU_SOURCE)
  target_link_libraries(${name} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
endfunction()

if(Vulkan_FOUND AND Vulkan_VERSION VERSION_GREATER_EQUAL 1.3 AND X11_FOUND AND GLSLANG_VALIDATOR)
  add_renderer(vulkan_renderer vulkan_device.c vulkan_renderer.c vulkan_scene.c vulkan_swapchain.c
               vulkan_target.c vulkan_threads.c x11_window.c)
  target_include_directories(vulkan_renderer SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}
                             ${X11_X11_INCLUDE_PATH})
  target_link_libraries(vulkan_renderer PRIVATE Vulkan::Vulkan)
  add_executable(vulkan_timeline vulkan_timeline.c)
  target_link_libraries(vulkan_timeline PRIVATE Vulkan::Vulkan)
  # Made while configuring, since clang-tidy reads them in a tree that is never built.
  foreach(shader large.frag noise.frag triangle.vert)
    string(REPLACE . _ array ${shader})
    set(header ${CMAKE_CURRENT_BINARY_DIR}/${array}.h)
    execute_process(COMMAND ${GLSLANG_VALIDATOR} --quiet -V --vn ${array} -o ${header}.new ${shader}
                    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR} COMMAND_ERROR_IS_FATAL ANY)
    file(COPY_FILE ${header}.new ${header} ONLY_IF_DIFFERENT)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${shader})
  endforeach()
endif()

if(TARGET OpenGL::OpenGL AND TARGET OpenGL::EGL)
  set(sources opengl_egl.c opengl_errors.c opengl_functions.c opengl_renderer.c opengl_scene.c)
  add_renderer(opengl_renderer ${sources})
  target_link_libraries(opengl_renderer PRIVATE OpenGL::OpenGL OpenGL::EGL)
  # A second program, because one that links glXSwapBuffers cannot start without X's libraries.
  if(TARGET OpenGL::GLX AND X11_FOUND)
    add_renderer(opengl_window ${sources} opengl_glx.c x11_window.c)
    target_compile_definitions(opengl_window PRIVATE WITH_GLX)
    target_link_libraries(opengl_window PRIVATE OpenGL::OpenGL OpenGL::EGL OpenGL::GLX X11::X11)
  endif()
endif()
