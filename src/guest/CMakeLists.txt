provost_library(guest FOLDERS . LINKS containment patch file_actions)
provost_program(provost-guest STATIC LINKS guest)
