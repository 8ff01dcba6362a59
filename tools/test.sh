#!/usr/bin/env bash
# Every check and test. With `gpu`, the suites that need a GPU instead; with `sanitizers`, those
# of sanitizers.sh.
set -euo pipefail
./dev build
if [[ ${1:-} == gpu ]]; then
  ./dev stage //tests:gpu_programs "$PWD/build/bin"
  exec tests/gpu.sh
fi
if [[ ${1:-} == deploy ]]; then
  TILEWISE_TEST_SLOW=1 exec pytest tests/deploy "${@:2}"
fi
if [[ ${1:-} == sanitizers ]]; then exec tools/sanitizers.sh "${@:2}"; fi
if [[ ${1:-} == integrations ]]; then
  export TILEWISE_TEST_ENGINES=${TILEWISE_PREFIX%/*}/engines
  tests/integrations/install.sh "$TILEWISE_TEST_ENGINES"
  exec pytest tests/integrations "${@:2}"
fi
./dev lint
./dev bazel test --keep_going --test_env=PATH="$TILEWISE_PREFIX/bin:/usr/bin:/bin" //...

# The service's suites mostly wait, so the SDK's runs beside them.
sdk_log=$(mktemp)
trap 'rm -f "$sdk_log"' EXIT
pytest tests/python -p no:cacheprovider &>"$sdk_log" &
status=0
pytest --ignore tests/python || status=$?
wait $! || status=$?
cat "$sdk_log"
exit "$status"
