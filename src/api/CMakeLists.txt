provost_library(api FOLDERS rest LINKS harness)
