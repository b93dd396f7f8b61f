#!/bin/sh
set -e
find project -type f ! -name '*.tmp' -exec tar -czf project.tar.gz {} +
