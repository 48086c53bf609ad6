provost_library(api FOLDERS openapi rest LINKS harness)
