#!/usr/bin/env bash
# mpirun.sh RANKS PROGRAM [ARG...]: runs a test or benchmark program on ranks of this host.
set -euo pipefail
ranks=$1
shift
scratch=$(mktemp -d /tmp/tilewise-mpi.XXXXXX)
trap 'rm -rf "$scratch"' EXIT
HOME=$scratch TMPDIR=$scratch OPENBLAS_NUM_THREADS=${OPENBLAS_NUM_THREADS:-1} \
  mpirun -n "$ranks" --allow-run-as-root --map-by :OVERSUBSCRIBE --bind-to none \
  --mca pml ob1 --mca btl self,sm --mca mpi_yield_when_idle 1 "$@"
