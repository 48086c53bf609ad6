provost_library(ssh_channel FOLDERS . LINKS ssh_agent PkgConfig::ssh)
