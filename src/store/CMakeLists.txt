provost_library(store FOLDERS . LINKS base SQLite::SQLite3)
