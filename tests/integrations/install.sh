#!/usr/bin/env bash
# Installs each workflow engine into an environment of its own under the folder given.
set -euo pipefail
for engine in airflow snakemake cwltool; do
  requirements=$(dirname "$0")/$engine.txt
  home=$1/$engine
  cmp -s "$requirements" "$home/requirements.txt" && continue
  echo "Installing $engine into $home" >&2
  python -m venv --clear --without-pip "$home"
  python -m pip --python "$home/bin/python" install --quiet --no-compile -r "$requirements"
  cp "$requirements" "$home/requirements.txt"
done
