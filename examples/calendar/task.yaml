# provost task run task.yaml
# The steps share one workspace, and the first that does not succeed stops the task.
steps:
  - name: fix
    run: ./fix.sh
    check: python3 -m unittest
    only: src/**
  - name: record
    run: echo 'The year 2000 is a leap year again.' >> CHANGES.txt
    check: python3 -m unittest
    protect: tests/**
