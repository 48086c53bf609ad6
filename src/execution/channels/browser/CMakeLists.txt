provost_library(browser_driver FOLDERS . cdp_endpoint storage LINKS screen_host)
include(storage/script.cmake)

# Puts inside/*.js into the library as one script; see inside_script.h. They are modules only for
# the type checker. A file comes after those whose values it uses while it loads.
set(script "")
foreach(name dom roles identity outline watch locate aim fields start)
  set(file ${CMAKE_CURRENT_SOURCE_DIR}/inside/${name}.js)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(READ ${file} text)
  string(REGEX REPLACE "\nimport [^;]*;" "" text "${text}")
  string(REPLACE "\nexport " "\n" text "${text}")
  string(APPEND script "${text}")
endforeach()
file(CONFIGURE OUTPUT inside_script.cpp @ONLY CONTENT [[
#include "execution/channels/browser/inside_script.h"

std::string_view provost::browser::inside_script() {
  return R"javascript((() => {"use strict";
@script@})();)javascript";
}
]])
target_sources(browser_driver PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/inside_script.cpp)

set(file ${CMAKE_CURRENT_SOURCE_DIR}/cdp_endpoint/cookie_shield.js)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
file(READ ${file} script)
file(CONFIGURE OUTPUT cookie_shield_script.cpp @ONLY CONTENT [[
#include "execution/channels/browser/cdp_endpoint/cookie_shield.h"

std::string_view provost::browser::cookie_shield_script() {
  return R"javascript(@script@)javascript";
}
]])
target_sources(browser_driver PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/cookie_shield_script.cpp)
