# Each NAME_fuzzer.cpp becomes the program NAME_fuzzer. With PROVOST_FUZZ, libFuzzer drives it
# (scripts/fuzz). Otherwise seeded_driver.cpp does, briefly, as one of the unit tests. Both start
# from the files in seeds/NAME, if there are any.

set(library_of_dns guest)
set(library_of_guest_frames guest_connection)
set(library_of_http_relay relay)
set(library_of_network_rule contract)
set(library_of_redactor redaction)
set(library_of_ssh_agent ssh_agent)

add_library(seeded_driver OBJECT seeded_driver.cpp)
target_link_libraries(seeded_driver PUBLIC base)

file(GLOB sources CONFIGURE_DEPENDS *_fuzzer.cpp)
foreach(source ${sources})
  get_filename_component(program ${source} NAME_WE)
  string(REGEX REPLACE "_fuzzer$" "" name ${program})
  add_executable(${program} ${source})
  target_include_directories(${program} PRIVATE ${PROJECT_SOURCE_DIR}/tests/unit)
  target_link_libraries(${program} PRIVATE ${library_of_${name}})
  set_target_properties(${program} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  if(PROVOST_FUZZ)
    target_link_options(${program} PRIVATE -fsanitize=fuzzer)
  else()
    target_link_libraries(${program} PRIVATE seeded_driver)
    add_test(NAME ${program} COMMAND ${program} ${CMAKE_CURRENT_SOURCE_DIR}/seeds/${name})
    add_dependencies(unit_tests ${program})
  endif()
endforeach()
