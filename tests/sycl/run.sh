#!/usr/bin/env bash
# Runs the suites on SYCL's best device, on one rank and on two. The programs of
# //tests:gpu_programs and the service are on PATH.
set -euo pipefail
cd "$(dirname "$0")/../.."
export TILEWISE_TEST_DEVICE=sycl
# mpirun.sh replaces the home folder, and with it the cache of compiled kernels.
export XDG_CACHE_HOME=${XDG_CACHE_HOME:-$HOME/.cache}

# By the number of ranks, what is left out because it is slow on a processor.
slow=(
  [1]='*ACholeskyFactorTakesDeepPanels'
  [2]='Emulation.*:*Svd*:*FullWidthLeaves*:*TheReportNames*:*EveryWindowOverThreeLaps*:*CuttingAnExpression*'
)

run() {
  echo "== $2 on $1 ranks"
  timeout 600 tools/mpirun.sh "$@" --gtest_brief=1 --gtest_filter="-${slow[$1]}"
}

# First, because without a device this fails where the suites would only be skipped.
pytest --quiet tests/sycl
run 1 device_test
for ranks in 1 2; do
  for suite in {arrays,cyclic,factor,householder,indexing,product,spectral,verify}_test; do
    run "$ranks" "$suite"
  done
  TILEWISE_TEST_GRID=${ranks}x1 pytest --quiet tests/python/test_{multiply,qr,cyclic,eigh,fusion}.py
done
