#!/usr/bin/env bash
set -euo pipefail
./dev build
exec python deploy/dist.py "$@"
