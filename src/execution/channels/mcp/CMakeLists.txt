provost_library(mcp_channel FOLDERS . LINKS contract)
