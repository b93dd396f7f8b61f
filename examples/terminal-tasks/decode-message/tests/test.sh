#!/bin/sh
fail() { echo "$1"; echo 0 >/logs/verifier/reward.txt; exit; }
[ "$(cat /app/message.txt)" = 'meet at the north pier' ] || fail "That is not the original text."
echo 1 >/logs/verifier/reward.txt
