#!/bin/sh
set -e
cat >top.sh <<'END'
tr A-Z a-z <"$1" | tr -cs a-z '\n' | grep . | sort | uniq -c | sort -rn | awk 'NR == 1 { print $2 }'
END
