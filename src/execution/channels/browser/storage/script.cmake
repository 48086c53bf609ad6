# Puts inside/*.js into the library as one script, as the folder above does with its own.
set(script "")
foreach(name values origin)
  set(file ${CMAKE_CURRENT_LIST_DIR}/inside/${name}.js)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(READ ${file} text)
  string(REGEX REPLACE "\nimport [^;]*;" "" text "${text}")
  string(REPLACE "\nexport " "\n" text "${text}")
  string(APPEND script "${text}")
endforeach()
file(CONFIGURE OUTPUT storage_script.cpp @ONLY CONTENT [[
#include "execution/channels/browser/storage/storage_script.h"

std::string_view provost::browser::storage_script() {
  return R"javascript((() => {"use strict";
@script@ return origin;})();)javascript";
}
]])
target_sources(browser_driver PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/storage_script.cpp)
