#!/bin/bash
#SBATCH --job-name=tilewise
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=4
#SBATCH --time=01:00:00
#
# sbatch pool.sbatch IMAGE COMMAND...
# Starts one rank for each task, runs COMMAND with TILEWISE_SERVER set, and ends with its status.
# Submit it from a folder that every node sees. The state directory stays there, and a requeued job
# finds its matrices in it.
set -euo pipefail
(($# >= 2)) || { echo "usage: sbatch pool.sbatch IMAGE COMMAND..." >&2 && exit 2; }
folder=$(mktemp -d "$PWD/tilewise.XXXXXX")
sockets=$(mktemp -d /tmp/tilewise.XXXXXX)
tilewise=(apptainer run --nv --bind "$PWD" "$1")
shift
head -c 32 /dev/urandom | base64 >"$folder/secret"
# Jobs that share a node get different ports.
port=$((20000 + SLURM_JOB_ID % 10000))

"${tilewise[@]}" serve --ranks="$SLURM_NTASKS" --launcher=none --start-timeout=300 \
  --link-listen="$SLURMD_NODENAME:$port" --link-secret-file="$folder/secret" \
  --state-dir="$PWD/tilewise-state.$SLURM_JOB_ID" \
  --listen="unix:$sockets/gateway" --address-file="$folder/address" &
gateway=$!
running() { kill -0 $gateway 2>/dev/null; }
trap 'running && kill $gateway; wait; rm -rf "$folder" "$sockets"' EXIT

# A lost pool is started again.
while running; do
  srun --mpi=pmix --kill-on-bad-exit=1 --cpus-per-task="$SLURM_CPUS_PER_TASK" "${tilewise[@]}" rank \
    --gateway="$SLURMD_NODENAME:$port" --link-secret-file="$folder/secret" && break
  sleep 2
done &

until [[ -e $folder/address ]]; do
  running || exit 1
  sleep 0.2
done
TILEWISE_SERVER=$(<"$folder/address") "$@"
