# cmake -DWEB=FOLDER -DOUTPUT=FILE -P EmbedViewer.cmake
# Writes the viewer's modules and style sheets as C++ constants, so that the build needs no Node.
cmake_minimum_required(VERSION 3.22)

# Appends a module to `script`, after those that it imports and in a scope of its own. Only named
# imports and exported declarations are understood, and eslint allows no others.
function(append_module name)
  if(name IN_LIST seen)
    return()
  endif()
  list(APPEND seen ${name})
  file(GLOB_RECURSE path ${WEB}/${name}.js)
  if(path MATCHES ";")
    message(FATAL_ERROR "Modules need distinct names: ${path}")
  endif()
  file(READ ${path} text)
  set(text "\n${text}")

  set(import "\nimport ({[^}]*}) from \"[./a-z]*/([a-z_]+)\\.js\"")
  string(REGEX MATCHALL "${import}" imports "${text}")
  list(TRANSFORM imports REPLACE "${import}" "\\2")
  foreach(other IN LISTS imports)
    append_module(${other})
  endforeach()
  string(REGEX REPLACE "${import}" "\nconst \\1 = \\2_js" text "${text}")

  set(export "\nexport (async function|function|class|const) ([A-Za-z0-9_]+)")
  string(REGEX MATCHALL "${export}" exports "${text}")
  list(TRANSFORM exports REPLACE "${export}" "\\2")
  list(JOIN exports ", " exports)
  string(REGEX REPLACE "${export}" "\n\\1 \\2" text "${text}")

  set(script "${script}const ${name}_js = (() => {${text}return { ${exports} };\n})();\n" PARENT_SCOPE)
  set(seen ${seen} PARENT_SCOPE)
endfunction()

append_module(main)

file(GLOB sheets ${WEB}/style/*.css)
foreach(sheet IN LISTS sheets)
  file(READ ${sheet} text)
  string(APPEND style "${text}")
endforeach()

if("${script}${style}" MATCHES "</script|</style|<!--|\\)web\"")
  message(FATAL_ERROR "${WEB} holds '${CMAKE_MATCH_0}', which would end its element or its literal")
endif()

foreach(part script style)
  string(SHA256 digits "${${part}}")
  string(REGEX REPLACE ".." [[\\x\0]] ${part}_hash ${digits})
endforeach()
file(WRITE ${OUTPUT} "#include \"output/viewer/page.h\"
using namespace std::string_view_literals;
const gpuprof::output::WebAsset gpuprof::output::kViewerScript{R\"web(${script})web\"sv, \"${script_hash}\"sv};
const gpuprof::output::WebAsset gpuprof::output::kViewerStyle{R\"web(${style})web\"sv, \"${style_hash}\"sv};
")
