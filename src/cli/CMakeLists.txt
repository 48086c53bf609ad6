provost_library(cli
  FOLDERS . console
  LINKS contract file_actions patch planning audit_format receipt_format CLI11::CLI11 ${ZLIB_ARCHIVE})
provost_program(provost STATIC LINKS cli)
if(NOT PROVOST_SANITIZE)
  # See no_modules.cpp.
  target_link_options(provost PRIVATE -Wl,--wrap=dlopen,--wrap=getaddrinfo,--wrap=gethostbyname)
endif()
