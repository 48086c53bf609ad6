provost_library(cli FOLDERS . LINKS contract file_actions patch audit_format receipt_format CLI11::CLI11)
provost_program(provost STATIC LINKS cli)
