#!/bin/sh
set -e
grep . contacts.txt | tr A-Z a-z | sort -u >unique.txt
