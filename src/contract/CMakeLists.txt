provost_library(contract FOLDERS . LINKS base)
