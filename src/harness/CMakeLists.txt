provost_library(harness
  FOLDERS . housekeeping living reruns restore templates
  LINKS control gateway shell_channel verifier)
