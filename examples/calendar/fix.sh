#!/bin/sh
# Stands in for an agent that fixes the bug.
set -eu
sed -i 's/and year % 100 != 0$/and (year % 100 != 0 or year % 400 == 0)/' src/dates.py
echo "Fixed the leap year rule."
