# Puts the text of inside/*.py into the library `harness`; see programs.h.
file(GLOB inside_programs CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/inside/*.py)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${inside_programs})
set(entries "")
foreach(program ${inside_programs})
  get_filename_component(name ${program} NAME)
  file(READ ${program} text)
  string(APPEND entries "      {\"${name}\", R\"python(${text})python\"},\n")
endforeach()
file(CONFIGURE OUTPUT interpreter_programs.cpp @ONLY CONTENT [[
#include "harness/e2b/interpreter/programs.h"

std::map<std::string, std::string> provost::e2b::interpreter_programs() {
  return {
@entries@  };
}
]])
target_sources(harness PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/interpreter_programs.cpp)
