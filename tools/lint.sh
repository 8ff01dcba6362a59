#!/usr/bin/env bash
# Format and lint checks on all code. `--fix` rewrites what the formatters can.
set -euo pipefail

files() {
  git ls-files --cached --others --exclude-standard -- "$@" | while read -r file; do
    [[ ! -e $file ]] || echo "$file"
  done
}
mapfile -t cpp < <(files '*.cc' '*.h' '*.cu' '*.cuh')
mapfile -t starlark < <(files '*BUILD' '*.bzl' WORKSPACE)
# The C++ and shell rules are Bazel's native ones, because their rule sets cannot be downloaded.
native=-native-cc-binary,-native-cc-import,-native-cc-library,-native-cc-test,-native-cc-proto
native+=,-native-cc-common,-native-cc-info,-native-cc-toolchain,-native-cc-toolchain-suite
native+=,-native-sh-test,-native-sh-binary,-unnamed-macro,-function-docstring-args

if [[ ${1:-} == --fix ]]; then
  clang-format -i "${cpp[@]}"
  buildifier --lint=fix --warnings="$native" "${starlark[@]}"
  buf format --write
  ruff format --quiet
  ruff check --quiet --fix
  exit
fi

clang-format --dry-run --Werror "${cpp[@]}"
buildifier --mode=check --lint=warn --warnings="$native" "${starlark[@]}"
buf format --diff --exit-code
buf lint
ruff format --check --quiet --no-cache
ruff check --quiet --no-cache
./dev stage //proto:python "$PWD/client/python/tilewise/v1"
mypy
./dev bazel build --config=tidy --keep_going //...
