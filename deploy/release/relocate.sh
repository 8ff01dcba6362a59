#!/bin/sh
# Runs the bundled Open MPI program of this file's name from wherever the release was unpacked.
program=$(command -p readlink -f "$0")
OPAL_PREFIX=${program%/bin/*}
export OPAL_PREFIX PRTE_PREFIX="$OPAL_PREFIX" PMIX_PREFIX="$OPAL_PREFIX"
exec "$program.real" "$@"
