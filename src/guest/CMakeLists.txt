provost_library(guest FOLDERS . remote
  LINKS containment ferry patch file_actions mirror screen_host browser_driver desktop_driver)
provost_program(provost-guest STATIC LINKS guest)
