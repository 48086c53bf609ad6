# Bundles console/ with the distribution's esbuild and libraries, and puts the result into the
# library. The assembler reads the files, since a compiler is slow with so long a literal.
find_program(ESBUILD esbuild REQUIRED)
find_path(CONSOLE_MODULES react-dom/package.json PATHS /usr/share/nodejs /usr/lib/nodejs REQUIRED)
find_file(XTERM_STYLES xterm.css PATHS ${CONSOLE_MODULES}/xterm PATH_SUFFIXES css lib dist REQUIRED)

set(sources ${PROJECT_SOURCE_DIR}/console)
set(bundle ${CMAKE_CURRENT_BINARY_DIR}/console)
file(GLOB_RECURSE inputs CONFIGURE_DEPENDS ${sources}/*)
add_custom_command(
  OUTPUT ${bundle}/app.js ${bundle}/app.css
  COMMAND ${CMAKE_COMMAND} -E env NODE_PATH=${CONSOLE_MODULES}
          ${ESBUILD} ${sources}/src/app.tsx --bundle --minify --target=es2022 --jsx=automatic
          --log-level=warning --outdir=${bundle} --alias:xterm-styles=${XTERM_STYLES}
          "--define:process.env.NODE_ENV=\"production\""
  DEPENDS ${inputs}
  COMMENT "Bundling the console"
  VERBATIM)

set(files ${sources}/index.html ${sources}/icon.svg ${bundle}/app.js ${bundle}/app.css)
set(assembly ".section .rodata\n")
foreach(file ${files})
  get_filename_component(extension ${file} LAST_EXT)
  string(REPLACE "." "provost_console_" symbol ${extension})
  string(APPEND assembly ".global ${symbol}\n${symbol}:\n.incbin \"${file}\"\n.byte 0\n")
endforeach()
string(APPEND assembly ".section .note.GNU-stack,\"\",%progbits\n")
file(CONFIGURE OUTPUT ${bundle}/files.s CONTENT "${assembly}" @ONLY)
add_custom_command(
  OUTPUT ${bundle}/files.o
  COMMAND ${CMAKE_CXX_COMPILER} -c ${bundle}/files.s -o ${bundle}/files.o
  DEPENDS ${bundle}/files.s ${files}
  VERBATIM)
target_sources(api PRIVATE ${bundle}/files.o)
