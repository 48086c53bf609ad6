provost_library(guest FOLDERS . LINKS containment patch)
provost_program(provost-guest STATIC LINKS guest)
