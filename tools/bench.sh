#!/usr/bin/env bash
set -euo pipefail
./dev build
./dev stage //bench:programs "$PWD/build/bin"
if [[ " $* " == *" sycl "* ]]; then
  ./dev build sycl
  ./dev stage //bench:sycl_programs "$PWD/build/bin"
fi
exec python bench/main.py "$@"
