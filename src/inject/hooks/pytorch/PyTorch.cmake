# What --pytorch puts into the target. Python loads these libraries; they are not preloaded.
gpuprof_hook_library(pytorch_memory)
gpuprof_hook_library(pytorch)
# Its own C++ runtime, as the collector has.
target_compile_options(gpuprof_pytorch PRIVATE -fexceptions)
target_link_options(gpuprof_pytorch PRIVATE -static-libstdc++ -static-libgcc LINKER:--gc-sections)

set(python_folder ${PROJECT_BINARY_DIR}/lib/gpuprof/python)
foreach(script sitecustomize.py gpuprof_pytorch.py)
  configure_file(${CMAKE_CURRENT_LIST_DIR}/python/${script} ${python_folder}/${script} COPYONLY)
endforeach()
file(CONFIGURE OUTPUT ${python_folder}/__pycache__
     CONTENT "This file keeps Python from making a folder of its name, and writing into it.\n")
install(DIRECTORY ${python_folder} DESTINATION lib/gpuprof)
