#!/bin/sh
fail() { echo "$1"; echo 0 >/logs/verifier/reward.txt; exit; }
printf '%s\n' al@example.net bo@example.com mia@example.org zed@example.com |
  cmp -s - /app/unique.txt || fail "unique.txt is not the sorted list of distinct addresses."
echo 1 >/logs/verifier/reward.txt
