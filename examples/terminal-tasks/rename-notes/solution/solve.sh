#!/bin/sh
set -e
find notes -name '*.txt' | while read -r path; do mv "$path" "${path%.txt}.md"; done
