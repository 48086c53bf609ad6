provost_library(daemon FOLDERS . LINKS api harness local_provider)
provost_program(provostd LINKS daemon collector sql_channel unpacker)
