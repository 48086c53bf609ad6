# What is learnt from the records, and from trying the product out.
provost_library(trial FOLDERS trial LINKS base)
