#!/bin/sh
set -e
cd download
sha256sum -c SHA256SUMS 2>/dev/null | sed -n 's/: FAILED$//p' >../corrupt.txt
