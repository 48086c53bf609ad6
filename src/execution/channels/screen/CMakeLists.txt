provost_library(screen_host FOLDERS host LINKS contract)
provost_library(screen_answer FOLDERS answer LINKS shell_channel)
