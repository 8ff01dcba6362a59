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
[[ $2 == all && ! -e $header.O2.pch ]] || exit 0

# The same for tests, and for clang-tidy with the flags of tidy.bzl. Clang checks its files against
# the header.
cp "$source" "$header.clang"
clang=("$1/bin/clang-22" --no-default-config -x c++-header -std=c++20 -DNDEBUG "$header.clang"
  -fpch-instantiate-templates --gcc-toolchain="$1" --target=x86_64-conda-linux-gnu
  -isystem "$1/include" --sysroot="$1/x86_64-conda-linux-gnu/sysroot")
"${gcc[@]}" -O0 -o "$header.gch/tests" &
"${clang[@]}" -O0 -o "$header.O0.pch"
wait $!
"${clang[@]}" -O2 -o "$header.O2.pch"
