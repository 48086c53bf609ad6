provost_library(harness FOLDERS . LINKS control shell_channel verifier)
