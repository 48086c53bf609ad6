# Language level, warnings and hardening for every target.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2")
set(CMAKE_CXX_FLAGS_DEBUG "-O0 -g1")

find_program(CCACHE ccache)
if(CCACHE)
  # With paths made relative, every checkout shares one cache.
  set(CMAKE_CXX_COMPILER_LAUNCHER
      env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1 ${CCACHE})
endif()

add_compile_options(
  -Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion -Wno-missing-field-initializers
  -fstack-protector-strong -ffunction-sections -fdata-sections)
add_compile_definitions(_GLIBCXX_ASSERTIONS)
add_link_options(-Wl,--gc-sections -Wl,--as-needed -Wl,-z,relro,-z,now)

if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # g++ 12 reports overlapping copies inside std::string's own operators (GCC bug 105329).
  add_compile_options(-Wno-restrict)
endif()
if(PROVOST_UNITY AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # Both would take one file's own names for those of a header that the next file includes.
  add_compile_options(-Wno-shadow -Wshadow=local -Wno-subobject-linkage)
elseif(PROVOST_UNITY)
  add_compile_options(-Wno-shadow)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  # A generic lambda may use what it captures for only some of its types, and std::stable_sort of
  # libstdc++ 12 calls a function that it has itself deprecated.
  add_compile_options(-Wno-unused-lambda-capture -Wno-deprecated-declarations)
endif()
if(PROVOST_WERROR)
  add_compile_options(-Werror)
endif()
if(PROVOST_SANITIZE)
  # The vptr check opens a pipe, so it reports sound objects while a test uses up all descriptors.
  add_compile_options(-fsanitize=address,undefined -fno-sanitize=vptr -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
  find_program(MOLD mold)
  if(MOLD)
    add_link_options(-fuse-ld=mold)
  endif()
endif()
if(PROVOST_FUZZ)
  add_compile_options(-O1 -fsanitize=fuzzer-no-link)
endif()
