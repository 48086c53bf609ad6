provost_library(harness FOLDERS . LINKS control gateway shell_channel verifier)
