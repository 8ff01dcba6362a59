#!/usr/bin/env bash
set -euo pipefail
./dev build
./dev stage //bench:programs "$PWD/build/bin"
exec python bench/main.py "$@"
