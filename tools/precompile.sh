#!/usr/bin/env bash
# precompile.sh PREFIX programs|all: installs precompiled.h into an environment, compiled for each set
# of flags that the build uses. GCC takes the first that fits, and reads the header itself if none does.
set -euo pipefail
source=$(dirname "$0")/precompiled.h
header=$1/include/tilewise_precompiled.h
gcc=("$1/bin/g++" -x c++-header -std=c++20 -fPIC -DNDEBUG -fstack-protector "$source")
if ! cmp -s "$source" "$header"; then
  echo "Precompiling the libraries' headers" >&2
  rm -rf "$header".* && mkdir "$header.gch"
  optimized=(-O2 -D_FORTIFY_SOURCE=1)
  "${gcc[@]}" "${optimized[@]}" -DTILEWISE_USES_GRPC -o "$header.gch/grpc" &
  "${gcc[@]}" "${optimized[@]}" -o "$header.gch/optimized"
  wait $!
  cp "$source" "$header"
fi
if [[ $2 == all && ! -e $header.gch/tests ]]; then
  "${gcc[@]}" -O0 -o "$header.tests"
  mv "$header.tests" "$header.gch/tests"
fi
