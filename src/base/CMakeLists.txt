# The daemon speaks TLS, so it takes OpenSSL as a shared library, with the distribution's fixes.
find_library(SSL_ARCHIVE libssl.a REQUIRED)
set(is_static "$<BOOL:$<TARGET_PROPERTY:PROVOST_STATIC>>")
set(ssl "$<IF:${is_static},${SSL_ARCHIVE},OpenSSL::SSL>")
set(crypto "$<IF:${is_static},${CRYPTO_ARCHIVE},OpenSSL::Crypto>")
provost_library(base
  FOLDERS . http tls
  LINKS Boost::json Boost::url fmt::fmt-header-only Threads::Threads
        ${YAML_ARCHIVE} ${SODIUM_ARCHIVE} ${ssl} ${crypto})
set_source_files_properties(version.cpp PROPERTIES
                            COMPILE_DEFINITIONS PROVOST_VERSION="${PROJECT_VERSION}")
