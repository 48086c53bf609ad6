provost_library(daemon FOLDERS . LINKS api fleet harness scanner)
provost_program(provostd LINKS daemon collector drills sql_channel unpacker)
