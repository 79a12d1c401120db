set -eu
. ./calc.sh
expect() { [ "$1" = "$2" ] || { echo "expected $2, got $1"; exit 1; }; }

expect "$(add 2 -5)" -3
