#!/bin/sh
fail() { echo "$1"; echo 0 >/logs/verifier/reward.txt; exit; }
[ "$(cat /app/corrupt.txt)" = part-c ] || fail "corrupt.txt does not name the damaged file."
echo 1 >/logs/verifier/reward.txt
