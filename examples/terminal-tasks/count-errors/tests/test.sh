#!/bin/sh
fail() { echo "$1"; echo 0 >/logs/verifier/reward.txt; exit; }
[ "$(tr -d ' ' </app/errors.txt)" = 3 ] || fail "errors.txt does not hold the number of ERROR lines."
echo 1 >/logs/verifier/reward.txt
