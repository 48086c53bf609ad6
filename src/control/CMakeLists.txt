# The static CLI checks audit exports with this, so it needs no database.
provost_library(audit_format FOLDERS audit/format LINKS base)

provost_library(redaction FOLDERS secrets/redaction LINKS contract)

provost_library(control
  FOLDERS . approvals artifacts audit capabilities e2b environments identity ledger packages policy
          profiles replicas secrets stores templates
  LINKS audit_format contract redaction store PkgConfig::re2)
