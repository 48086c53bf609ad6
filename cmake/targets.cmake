# How a folder of src/ becomes a target.

if(PROVOST_TESTS)
  add_custom_target(unit_tests)
endif()

# The source files of a folder, except main.cpp. With PROVOST_UNITY they are compiled as one,
# so that the headers that they share are read once.
function(sources_in folder result)
  file(GLOB found CONFIGURE_DEPENDS ${folder}/*.cpp)
  list(FILTER found EXCLUDE REGEX "/main\\.cpp$")
  get_filename_component(folder ${folder} ABSOLUTE)
  get_filename_component(group ${folder} NAME)
  set_source_files_properties(${found} PROPERTIES UNITY_GROUP ${group})
  set(${result} ${found} PARENT_SCOPE)
endfunction()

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
    sources_in(${folder} found)
    list(APPEND sources ${found})
    sources_in(${PROJECT_SOURCE_DIR}/tests/unit/${layer}/${folder} found)
    list(APPEND tests ${found})
  endforeach()

  add_library(${name} STATIC ${sources})
  set_target_properties(${name} PROPERTIES UNITY_BUILD ${PROVOST_UNITY} UNITY_BUILD_MODE GROUP)
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(${name} PUBLIC ${arg_LINKS})

  if(PROVOST_TESTS AND tests)
    add_executable(${name}_tests ${tests})
    target_include_directories(${name}_tests PRIVATE ${PROJECT_SOURCE_DIR}/tests/unit)
    target_link_libraries(${name}_tests PRIVATE ${name} GTest::gmock_main ${RAPIDCHECK})
    set_target_properties(${name}_tests PROPERTIES
                          UNITY_BUILD ${PROVOST_UNITY} UNITY_BUILD_MODE GROUP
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
