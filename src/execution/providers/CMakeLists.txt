provost_library(guest_connection FOLDERS . LINKS contract)
add_subdirectory(local)
