#!/usr/bin/env bash
# precompile.sh PREFIX: installs precompiled.h into an environment, compiled for each set of flags
# that the build uses. GCC takes the first that fits, and reads the header itself if none does.
set -euo pipefail
source=$(dirname "$0")/precompiled.h
header=$1/include/tilewise_precompiled.h
cmp -s "$source" "$header" && exit
rm -rf "$header.gch" && mkdir "$header.gch"
compile=("$1/bin/g++" -x c++-header -std=c++20 -fPIC -DNDEBUG -fstack-protector "$source")
optimized=(-O2 -D_FORTIFY_SOURCE=1)
"${compile[@]}" "${optimized[@]}" -DTILEWISE_USES_GRPC -o "$header.gch/grpc" &
"${compile[@]}" "${optimized[@]}" -o "$header.gch/optimized"
"${compile[@]}" -O0 -o "$header.gch/tests"
wait $!

# The same for clang-tidy, with the flags of tidy.bzl. Clang checks its files against the header.
cp "$source" "$header.clang"
compile=("$1/bin/clang-22" --no-default-config -x c++-header -std=c++20 -DNDEBUG "$header.clang"
  -fpch-instantiate-templates --gcc-toolchain="$1" --target=x86_64-conda-linux-gnu
  -isystem "$1/include" --sysroot="$1/x86_64-conda-linux-gnu/sysroot")
"${compile[@]}" -O0 -o "$header.O0.pch" &
"${compile[@]}" -O2 -o "$header.O2.pch"
wait $!
cp "$source" "$header"
