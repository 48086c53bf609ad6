provost_library(images FOLDERS . LINKS gateway PkgConfig::archive PkgConfig::re2)
