#!/bin/sh
fail() { echo "$1"; echo 0 >/logs/verifier/reward.txt; exit; }
cd /app || fail "The folder is gone."
modes=$(stat -c %a keys keys/spare keys/door.txt keys/spare/shed.txt | xargs)
[ "$modes" = '700 700 600 600' ] || fail "The modes are: $modes"
echo 1 >/logs/verifier/reward.txt
