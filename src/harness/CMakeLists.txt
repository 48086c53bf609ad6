provost_library(harness
  FOLDERS . approvals calls housekeeping living reruns restore sign_in templates
  LINKS control gateway http_channel images mcp_channel shell_channel sql_channel ssh_channel
        verifier)
