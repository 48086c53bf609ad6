provost_library(harness
  FOLDERS . housekeeping living reruns restore templates
  LINKS control gateway images shell_channel verifier)
