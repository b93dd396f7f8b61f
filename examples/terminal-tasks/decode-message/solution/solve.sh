#!/bin/sh
set -e
base64 -d message.b64 | base64 -d | base64 -d >message.txt
