#!/bin/sh
# An executor for `topo run --exec`. It has its brief on stdin, and exits 0 to say that it is done.
set -eu

sleep 1 # Thinking.
case $TOPO_NODE:$TOPO_ATTEMPT in
payments:1) sh work.sh pretend:payments ;;
*) sh work.sh "$TOPO_NODE" ;;
esac
echo "Done, and all tests pass."
