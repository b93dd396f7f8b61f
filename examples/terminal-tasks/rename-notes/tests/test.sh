#!/bin/sh
fail() { echo "$1"; echo 0 >/logs/verifier/reward.txt; exit; }
cd /app/notes || fail "The folder is gone."
[ -z "$(find . -name '*.txt')" ] || fail "Some files still end in .txt."
[ "$(cat plan.md 'old ideas/first try.md' plan.txt.bak | xargs)" = 'plan first backup' ] ||
  fail "A file was lost or changed."
echo 1 >/logs/verifier/reward.txt
