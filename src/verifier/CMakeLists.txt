# The static CLI checks receipts, so their format is a library apart, without RE2.
provost_library(receipt_format FOLDERS receipt_format LINKS contract)
provost_library(verifier FOLDERS . LINKS contract receipt_format PkgConfig::re2)
