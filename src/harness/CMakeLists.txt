provost_library(harness
  FOLDERS . approvals calls e2b e2b/egress e2b/inside e2b/interpreter e2b/previews e2b/templates
          e2b/volumes housekeeping living profiles providers replicas reruns restore screen sign_in
          templates
  LINKS control gateway http_channel images mcp_channel screen_answer shell_channel sql_channel ssh_channel
        verifier)
include(e2b/interpreter/programs.cmake)
