#!/usr/bin/env bash
# rocm.sh PREFIX: installs the HIP toolchain in PREFIX, and prints the folder that has ROCm's headers
# and libraries. That is the installed ROCm if there is one. Otherwise it is made from Debian's
# headers, with stubs to link against, since the libraries themselves take 6 GB.
set -euo pipefail
prefix=$1
tools=$(realpath "$(dirname "$0")")
"$tools/environment.sh" "$tools/environments/hip.yml" "$prefix"

installed=${ROCM_PATH:-/opt/rocm}
if [[ -n ${ROCM_PATH:-} || -d $installed/include/rocblas ]]; then
  for part in hip hipcub rccl rocblas rocprim rocsolver roctracer; do
    [[ -d $installed/include/$part ]] && continue
    echo "$installed has no include/$part; install its development package" >&2
    exit 1
  done
  exec echo "$installed"
fi

rocm=$prefix/rocm
exec 8>"$prefix.lock"
flock 8
cmp -s "$0" "$rocm/rocm.sh" && exec echo "$rocm"

mirror=$(apt-get update --print-uris 2>/dev/null | sed -n "s|^'\(.*/debian\)/dists/.*|\1|p;T;q") || true
if [[ -z $mirror ]]; then
  echo "There is no ROCm in $installed, and no Debian mirror to get its headers from." \
    "Install ROCm 6.4, and set ROCM_PATH if it is elsewhere." >&2
  exit 1
fi
echo "Fetching ROCm's headers into $rocm." >&2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# This apt has its own lists, so the system's packages stay as they are.
mkdir -p lists/partial
printf "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror %s main\n" \
  trixie forky >sources.list
apt=(apt-get -qq -o Dir::Etc::sourcelist="$work/sources.list" -o Dir::Etc::sourceparts=-
  -o Dir::State::lists="$work/lists" -o Dir::Cache="$work" -o Acquire::Languages=none
  -o APT::Sandbox::User="$(id -un)")
"${apt[@]}" update >&2
"${apt[@]}" download lib{amdhip64,hipcub,rocblas,rocprim,rocsolver,roctx}-dev='6.4.*' librccl-dev/trixie >&2 || {
  echo "Debian no longer has the headers of ROCm 6.4. Install ROCm, and set ROCM_PATH." >&2
  exit 1
}
for package in *.deb; do dpkg-deb --extract "$package" .; done

rm -rf "$rocm"
mkdir -p "$rocm/lib"
mv usr/include "$rocm"
ln -s "$prefix/lib/libamdhip64.so" "$rocm/lib"

# stub LIBRARY PREFIX HEADER...: a library with the real one's name, and a function that aborts for
# each name with that prefix that the headers declare.
stub() {
  local name
  name=$(readlink usr/lib/*/"lib$1.so")
  cat "${@:3}" | grep -oP "\b$2\w+(?=\()" | sort -u | sed 's/.*/void &(void) { __builtin_trap(); }/' |
    gcc -x c -shared -fPIC -Wl,-soname,"$name" -o "$rocm/lib/$name" -
  ln -s "$name" "$rocm/lib/lib$1.so"
}
stub rocblas rocblas_ "$rocm"/include/rocblas/internal/rocblas-{auxiliary,functions}.h
stub rocsolver rocsolver_ "$rocm/include/rocsolver/rocsolver-functions.h"
stub roctx64 roctx "$rocm/include/roctracer/roctx.h"
stub rccl nccl "$rocm/include/rccl/rccl.h" "$tools/../worker/device/hip/as_cuda/nccl.h"
cp "$tools/rocm.sh" "$rocm"
echo "$rocm"
