#!/bin/sh
set -e
sed -i '/^\[database\]/,/^\[cache\]/ s/^port = .*/port = 6543/' server.ini
