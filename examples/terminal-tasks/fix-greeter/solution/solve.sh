#!/bin/sh
set -e
cat >greet.sh <<'END'
#!/bin/sh
echo "Hello, ${1:-world}!"
END
