# Libraries come from the distribution. Those that the static programs need are linked as archives.

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)

set(Boost_USE_STATIC_LIBS ON)
find_package(Boost 1.81 CONFIG REQUIRED COMPONENTS json url)
find_package(fmt REQUIRED)
find_package(CLI11 REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(EXPAT REQUIRED)
pkg_check_modules(git2 REQUIRED IMPORTED_TARGET libgit2)
pkg_check_modules(codings REQUIRED IMPORTED_TARGET libbrotlidec libbrotlienc libzstd)
pkg_check_modules(nghttp2 REQUIRED IMPORTED_TARGET libnghttp2)
pkg_check_modules(re2 REQUIRED IMPORTED_TARGET re2)
pkg_check_modules(seccomp REQUIRED IMPORTED_TARGET libseccomp)

find_library(SODIUM_ARCHIVE libsodium.a REQUIRED)
find_library(YAML_ARCHIVE libyaml-cpp.a REQUIRED)
find_library(ZLIB_ARCHIVE libz.a REQUIRED)
find_library(CRYPTO_ARCHIVE libcrypto.a REQUIRED)

if(PROVOST_TESTS)
  find_package(GTest REQUIRED)
  find_library(RAPIDCHECK rapidcheck REQUIRED)
  include(GoogleTest)
  enable_testing()
endif()
