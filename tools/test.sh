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
if [[ ${1:-} == hip ]]; then
  ./dev build hip
  exec pytest tests/hip "${@:2}"
fi
if [[ ${1:-} == sycl ]]; then
  ./dev build sycl
  ./dev stage //tests:gpu_programs "$PWD/build/bin"
  exec tests/sycl/run.sh
fi
if [[ ${1:-} == browser ]]; then
  export TILEWISE_TEST_BROWSER=${TILEWISE_PREFIX%/*}/browser
  tools/environment.sh tools/environments/browser.yml "$TILEWISE_TEST_BROWSER"
  if [[ ${2:-} == picture ]]; then exec python tests/e2e/page_picture.py docs/figures/page.png; fi
  exec pytest tests/e2e/test_page_in_browser.py "${@:2}"
fi
if [[ ${1:-} == sanitizers ]]; then exec tools/sanitizers.sh "${@:2}"; fi
if [[ ${1:-} == integrations ]]; then
  export TILEWISE_TEST_ENGINES=${TILEWISE_PREFIX%/*}/engines
  tests/integrations/install.sh "$TILEWISE_TEST_ENGINES"
  export TILEWISE_TEST_TENSORS=${TILEWISE_PREFIX%/*}/tensors
  tools/environment.sh tools/environments/tensors.yml "$TILEWISE_TEST_TENSORS"
  exec pytest tests/integrations "${@:2}"
fi
./dev lint
./dev bazel test --keep_going --test_env=PATH="$TILEWISE_PREFIX/bin:/usr/bin:/bin" //...
./dev stage //tests/start:plugins "$PWD/build/tests"

# The end-to-end suite mostly waits, so the others run beside it.
others_log=$(mktemp)
trap 'rm -f "$others_log"' EXIT
pytest --ignore tests/e2e -p no:cacheprovider &>"$others_log" &
status=0
pytest tests/e2e || status=$?
wait $! || status=$?
cat "$others_log"
exit "$status"
