add_executable(filter_compiler filter_compiler/main.cpp)
target_link_libraries(filter_compiler PRIVATE contract PkgConfig::seccomp)
set_target_properties(filter_compiler PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

set(compiled_filters ${CMAKE_CURRENT_BINARY_DIR}/compiled_filters.h)
add_custom_command(OUTPUT ${compiled_filters}
                   COMMAND filter_compiler ${compiled_filters}
                   DEPENDS filter_compiler)
add_custom_target(generated_headers DEPENDS ${compiled_filters})

# What runs in the sandbox's first process; it goes into the static guest.
provost_library(containment FOLDERS containment LINKS contract)
add_dependencies(containment generated_headers)
target_include_directories(containment SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

# What runs in a helper, on an image's layers.
provost_library(unpacker FOLDERS unpacker LINKS contract PkgConfig::archive)

provost_library(local_provider FOLDERS . LINKS containment guest_connection)

# Some of its tests start real guests.
if(TARGET local_provider_tests)
  add_dependencies(local_provider_tests provost-guest)
  target_compile_definitions(local_provider_tests PRIVATE
                             PROVOST_GUEST_PROGRAM="$<TARGET_FILE:provost-guest>")
endif()
