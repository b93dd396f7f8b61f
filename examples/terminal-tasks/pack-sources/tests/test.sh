#!/bin/sh
fail() { echo "$1"; echo 0 >/logs/verifier/reward.txt; exit; }
packed=$(tar -tzf /app/project.tar.gz | sed 's|^\./||' | grep -v '/$' | sort | xargs)
[ "$packed" = 'project/lib/util.c project/main.c' ] || fail "The archive holds: $packed"
[ -f /app/project/lib/util.tmp ] || fail "A .tmp file was deleted."
echo 1 >/logs/verifier/reward.txt
