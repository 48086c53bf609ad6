# What is learnt from the records, and from trying the product out.
provost_library(trial FOLDERS trial LINKS base)
provost_library(drills FOLDERS drills LINKS contract trial PkgConfig::archive)
provost_library(metrics FOLDERS metrics LINKS harness)
provost_library(planning FOLDERS planning LINKS contract)
provost_library(evaluation FOLDERS evaluation evaluation/findings LINKS fleet trial)
provost_library(rollout FOLDERS rollout LINKS metrics)
