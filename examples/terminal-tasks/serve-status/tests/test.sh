#!/bin/sh
fail() { echo "$1"; echo 0 >/logs/verifier/reward.txt; exit; }
get() { wget -q -O - "http://127.0.0.1:8080/$1"; }
get index.html | grep -q 'Tide tables' || fail "The site is not served on port 8080."
[ "$(get status.txt)" = ok ] || fail "/status.txt does not say ok."
echo 1 >/logs/verifier/reward.txt
