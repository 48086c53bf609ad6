provost_library(http_channel FOLDERS . LINKS gateway)
