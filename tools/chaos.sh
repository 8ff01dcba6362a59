#!/usr/bin/env bash
# Breaks a service of its own at random while clients check every result. See --help.
set -euo pipefail
./dev build
PYTHONPATH=tests/e2e:tests/python:$PYTHONPATH exec python tests/chaos/chaos.py "$@"
