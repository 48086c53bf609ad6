provost_library(sql_channel FOLDERS . LINKS containment gateway PkgConfig::pq SQLite::SQLite3)
