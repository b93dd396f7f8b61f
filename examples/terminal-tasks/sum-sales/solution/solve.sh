#!/bin/sh
set -e
awk -F, 'NR > 1 { sum[$1] += $3 } END { for (r in sum) print r, sum[r] }' sales.csv | sort >totals.txt
