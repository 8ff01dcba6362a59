#!/usr/bin/env bash
# Runs the suites on a GPU: one rank, then four that share it over NCCL and over MPI. The programs of
# //tests:gpu_programs and the service are on PATH. Arguments name the multi-rank suites to run.
set -euo pipefail
cd "$(dirname "$0")/.."
export TILEWISE_TEST_DEVICE=cuda
(($#)) || set -- comm_test {arrays,cyclic,factor,files,householder,indexing,product,spectral,verify}_test

run() {
  echo "== $2 on $1 ranks over ${TILEWISE_TEST_COMM:-mpi}"
  timeout 600 tools/mpirun.sh "$@" --gtest_brief=1
}

# First, because without a GPU this fails where the suites would only be skipped.
TILEWISE_TEST_LARGE=1 python3 -m pytest --quiet tests/e2e/test_large.py
python3 -m pytest --quiet tests/e2e/test_gpu_service.py tests/e2e/test_eigh_jobs.py
TILEWISE_TEST_SLOW=1 python3 -m pytest --quiet tests/e2e/test_{devices,hangs}.py
python3 -m pytest --quiet tests/python/test_eigh.py
run 1 device_test
for suite in "$@"; do
  run 1 "$suite"
  TILEWISE_TEST_COMM=nccl run 4 "$suite"
  TILEWISE_TEST_COMM=mpi run 4 "$suite"
done
