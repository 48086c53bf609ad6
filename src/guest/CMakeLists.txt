provost_library(guest FOLDERS .
  LINKS containment patch file_actions screen_host browser_driver desktop_driver)
provost_program(provost-guest STATIC LINKS guest)
