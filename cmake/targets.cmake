# How a folder of src/ becomes a target.

if(PROVOST_TESTS)
  add_custom_target(unit_tests)
endif()

# provost_library(NAME FOLDERS <folder>... LINKS <target>...)
#
# A static library of every source file in the folders except main.cpp. The files in the same
# folders under tests/unit/ become the program NAME_tests.
function(provost_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "FOLDERS;LINKS")
  file(RELATIVE_PATH layer ${PROJECT_SOURCE_DIR}/src ${CMAKE_CURRENT_SOURCE_DIR})
  set(sources)
  set(tests)
  foreach(folder ${arg_FOLDERS})
    file(GLOB found CONFIGURE_DEPENDS ${folder}/*.cpp)
    list(APPEND sources ${found})
    file(GLOB found CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/unit/${layer}/${folder}/*.cpp)
    list(APPEND tests ${found})
  endforeach()
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")

  add_library(${name} STATIC ${sources})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(${name} PUBLIC ${arg_LINKS})

  if(PROVOST_TESTS AND tests)
    add_executable(${name}_tests ${tests})
    target_include_directories(${name}_tests PRIVATE ${PROJECT_SOURCE_DIR}/tests/unit)
    target_link_libraries(${name}_tests PRIVATE ${name} GTest::gmock_main ${RAPIDCHECK})
    set_target_properties(${name}_tests PROPERTIES
                          RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
    gtest_discover_tests(${name}_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)
    add_dependencies(unit_tests ${name}_tests)
  endif()
endfunction()

# provost_program(NAME [STATIC] LINKS <target>...): the folder's main.cpp as a program.
function(provost_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "STATIC" "" "LINKS")
  add_executable(${name} main.cpp)
  target_link_libraries(${name} PRIVATE ${arg_LINKS})
  if(arg_STATIC AND NOT PROVOST_SANITIZE)
    target_link_options(${name} PRIVATE -static)
    set_target_properties(${name} PROPERTIES PROVOST_STATIC ON)
  endif()
endfunction()
