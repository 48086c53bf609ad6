# `patch` goes into the static programs, so it must not need libgit2.
provost_library(patch FOLDERS patch LINKS base contract ${ZLIB_ARCHIVE})
provost_library(collector FOLDERS collector LINKS patch PkgConfig::git2 EXPAT::EXPAT)
provost_library(file_actions FOLDERS files LINKS contract)
provost_library(mirror FOLDERS mirror LINKS contract)
