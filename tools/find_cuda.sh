#!/usr/bin/env bash
# find_cuda.sh [ROOT]: prints the CUDA toolkit's folder, NCCL's header and NCCL's library, one a line.
# If the build must do without CUDA, it prints only why, to standard error.
# The system's folders are looked for under ROOT.
set -euo pipefail
system=${1:-}/usr

go_without() {
  if [[ ${TILEWISE_CUDA:-} == 1 ]]; then
    echo "TILEWISE_CUDA=1 asks for CUDA, but $1." >&2
    exit 1
  fi
  echo "Building without CUDA: $1." >&2
  exit
}

[[ ${TILEWISE_CUDA:-} != 0 ]] || go_without "TILEWISE_CUDA is 0"
toolkit=${CUDA_HOME:-$(dirname "$(dirname "$(command -v nvcc || echo "$system/local/cuda/bin/nvcc")")")}
for file in bin/nvcc include/cublas_v2.h include/cusolverDn.h; do
  [[ -e $toolkit/$file ]] || go_without "there is no $toolkit/$file; set CUDA_HOME to a CUDA 13 toolkit"
done
release=$("$toolkit/bin/nvcc" --version | sed -n 's/.*release \([0-9]*\)\..*/\1/p')
((release >= 13)) || go_without "$toolkit has CUDA $release; set CUDA_HOME to a CUDA 13 toolkit"

# NCCL is no part of the toolkit, and NVIDIA's packages put it in the system's folders.
homes=("$toolkit" "$system/local" "$system")
[[ -z ${NCCL_HOME:-} ]] || homes=("$NCCL_HOME")
for home in "${homes[@]}"; do
  for library in "$home"/{lib64,lib,lib/x86_64-linux-gnu}/libnccl.so; do
    [[ -e $home/include/nccl.h && -e $library ]] || continue
    printf '%s\n' "$toolkit" "$home/include/nccl.h" "$library"
    exit
  done
done
go_without "there is no nccl.h with its libnccl.so under ${homes[*]}; install NCCL's development package, or set NCCL_HOME"
