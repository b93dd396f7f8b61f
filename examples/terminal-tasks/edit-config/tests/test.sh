#!/bin/sh
fail() { echo "$1"; echo 0 >/logs/verifier/reward.txt; exit; }
printf '[web]\nport = 5432\n\n[database]\nhost = db\nport = 6543\n\n[cache]\nport = 6379\n' |
  cmp -s - /app/server.ini || fail "The port is not set, or something else changed."
echo 1 >/logs/verifier/reward.txt
