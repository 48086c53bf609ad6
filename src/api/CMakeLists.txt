provost_library(api
  FOLDERS console e2b e2b/envd e2b/interpreter e2b/previews e2b/templates e2b/volumes mcp metrics openapi replicas
          rest websocket
  LINKS harness metrics rollout)
include(console/bundle.cmake)
