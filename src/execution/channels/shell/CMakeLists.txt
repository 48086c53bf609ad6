provost_library(shell_channel FOLDERS . LINKS control scan_triage)
