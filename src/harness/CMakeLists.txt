provost_library(harness
  FOLDERS . housekeeping living reruns restore sign_in templates
  LINKS control gateway images shell_channel verifier)
