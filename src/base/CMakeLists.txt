# The daemon speaks TLS, so it takes OpenSSL as a shared library, with the distribution's fixes.
set(crypto "$<IF:$<BOOL:$<TARGET_PROPERTY:PROVOST_STATIC>>,${CRYPTO_ARCHIVE},OpenSSL::Crypto>")
provost_library(base
  FOLDERS . http
  LINKS Boost::json Boost::url fmt::fmt-header-only Threads::Threads
        ${YAML_ARCHIVE} ${SODIUM_ARCHIVE} ${crypto})
set_source_files_properties(version.cpp PROPERTIES
                            COMPILE_DEFINITIONS PROVOST_VERSION="${PROJECT_VERSION}")
