provost_library(base
  FOLDERS . http
  LINKS Boost::json Boost::url fmt::fmt-header-only Threads::Threads
        ${YAML_ARCHIVE} ${SODIUM_ARCHIVE} ${CRYPTO_ARCHIVE})
set_source_files_properties(version.cpp PROPERTIES
                            COMPILE_DEFINITIONS PROVOST_VERSION="${PROJECT_VERSION}")
