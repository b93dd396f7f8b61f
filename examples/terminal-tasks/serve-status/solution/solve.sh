#!/bin/sh
set -e
echo ok >site/status.txt
httpd -p 8080 -h /app/site
