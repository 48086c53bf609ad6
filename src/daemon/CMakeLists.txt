provost_library(daemon FOLDERS . LINKS api fleet harness)
provost_program(provostd LINKS daemon collector sql_channel unpacker)
