# What the daemon can tell of bytes without parsing them.
provost_library(scan_triage FOLDERS triage LINKS contract PkgConfig::re2)

# What runs in a helper, and the rules that the daemon compiles for it.
provost_library(scan_helper FOLDERS helper
  LINKS patch scan_triage PkgConfig::archive PkgConfig::yara)

provost_library(scanner FOLDERS . LINKS local_provider scan_helper)
