#!/usr/bin/env bash
# environment.sh FILE PREFIX: makes PREFIX hold the conda environment that FILE lists.
set -euo pipefail
file=$1 prefix=$2
mkdir -p "$(dirname "$prefix")"
exec 8>"$prefix.lock"
flock 8
cmp -s "$file" "$prefix/environment.yml" && exit
if ! installer=$(command -v micromamba || command -v mamba || command -v conda); then
  echo "./dev needs micromamba, mamba or conda on PATH" >&2
  exit 1
fi
echo "Installing ${file##*/} into $prefix. It takes a minute or two." >&2
rm -rf "$prefix"
"$installer" env create --quiet --yes --prefix "$prefix" --file "$file" >&2
cp "$file" "$prefix/environment.yml"
