provost_library(store
  FOLDERS . postgresql s3
  LINKS base EXPAT::EXPAT PkgConfig::pq SQLite::SQLite3)
