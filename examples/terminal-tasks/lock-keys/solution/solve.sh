#!/bin/sh
set -e
find keys -type d -exec chmod 700 {} +
find keys -type f -exec chmod 600 {} +
