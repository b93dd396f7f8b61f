#!/bin/sh
set -e
awk '$2 == "ERROR"' service.log | wc -l >errors.txt
