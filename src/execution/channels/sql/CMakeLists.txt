provost_library(sql_channel FOLDERS . LINKS gateway PkgConfig::pq SQLite::SQLite3)
