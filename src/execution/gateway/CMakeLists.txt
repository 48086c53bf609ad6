provost_library(relay
  FOLDERS relay
  LINKS redaction PkgConfig::codings PkgConfig::nghttp2 ${ZLIB_ARCHIVE})
provost_library(broker FOLDERS broker LINKS control)
provost_library(ssh_agent FOLDERS ssh LINKS contract)
provost_library(gateway FOLDERS . packages tls LINKS broker relay ssh_agent OpenSSL::SSL)
