#!/usr/bin/env bash
# sanitizers.sh [asan|tsan]...: runs the suites under ASan with UBSan, and the gateway's under TSan.
# The toolchain's libraries are not instrumented. Reports are kept in build/CONFIG/report.*.
set -euo pipefail
[[ $# -gt 0 ]] || set -- asan tsan
# Open MPI's memory hooks would overwrite the sanitizers' own.
export OMPI_MCA_memory=^patcher
for config in "$@"; do
  out=$PWD/build/$config
  rm -rf "$out" && cp -r build/bin "$out"
  # MPI and gRPC keep memory until exit, and ranks leave without unwinding.
  export ASAN_OPTIONS=detect_leaks=0:log_path=$out/report UBSAN_OPTIONS=log_path=$out/report
  # tsan_reports.py judges the gateway's reports.
  export TSAN_OPTIONS=exitcode=0:suppressions=$PWD/tools/tsan.supp:log_path=$out/report
  if [[ $config == asan ]]; then
    programs=(server:tilewise-gateway worker/runtime:tilewise-rank client/cli:tilewise)
    unit_tests=(//tests/...) suites=tests
  else
    programs=(server:tilewise-gateway)
    unit_tests=(//tests/server/... //tests/gateway/...) suites=tests/e2e
  fi
  # Unoptimized code is slow, so multi-rank tests run on one rank and on four, which has a 2×2 grid.
  TILEWISE_CUDA=0 ./dev bazel test --config="$config" --keep_going \
    --test_tag_filters=-2_ranks,-3_ranks,-6_ranks --test_env=ASAN_OPTIONS=detect_leaks=0 \
    --test_env=TSAN_OPTIONS=suppressions="$PWD/tools/tsan.supp" \
    --test_env=OMPI_MCA_memory --test_timeout=1800 \
    --test_env=PATH="$TILEWISE_PREFIX/bin:/usr/bin:/bin" "${unit_tests[@]}" "${programs[@]/#///}"
  for program in "${programs[@]}"; do install "bazel-bin/${program/://}" "$out"; done
  # ASan holds freed memory back to catch its reuse, so resident memory does not stay flat.
  PATH=$out:$PATH pytest "$suites" -k "not leave_memory_flat"
  if [[ $config == tsan ]]; then
    python tools/tsan_reports.py "$out"
  elif cat "$out"/report.* 2>/dev/null; then
    exit 1
  fi
done
