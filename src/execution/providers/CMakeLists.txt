provost_library(guest_connection FOLDERS . LINKS contract)
provost_library(ferry FOLDERS ferry LINKS contract)
add_subdirectory(local)
provost_library(fleet FOLDERS docker fleet hosted kubernetes microvm remote
  LINKS ferry images local_provider PkgConfig::archive ${WSLAY})
