cmake_minimum_required(VERSION 3.25)
project(provost VERSION 0.1.0 LANGUAGES CXX)

option(PROVOST_TESTS "Build the unit tests" OFF)
option(PROVOST_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(PROVOST_FUZZ "Build the fuzz targets for libFuzzer; needs clang" OFF)
option(PROVOST_UNITY "Compile the files of each folder as one" ON)
option(PROVOST_WERROR "Treat warnings as errors" OFF)

include(cmake/compiler.cmake)
include(cmake/dependencies.cmake)
include(cmake/targets.cmake)

# The layers, lowest first. A layer links only to those before it.
foreach(layer base contract store control execution verifier harness insight api guest daemon cli
              evaluation)
  add_subdirectory(src/${layer})
endforeach()

if(PROVOST_TESTS OR PROVOST_FUZZ)
  add_subdirectory(tests/fuzz)
endif()
add_subdirectory(bench)
