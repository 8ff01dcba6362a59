#!/usr/bin/env bash
# Fuzzes the .npy, Matrix Market and CSV readers for SECONDS each, under ASan and UBSan.
# The corpus, and any input that fails, are kept in build/fuzz.
set -euo pipefail
seconds=${1:-60}
out=build/fuzz
mkdir -p "$out"

# As one translation unit, the library headers are compiled only once.
printf '#include "%s"\n' core/host/{file,host_copy}.cc \
  $(ls core/formats/*.cc | grep -v -e /convert.cc -e /writer.cc) \
  tests/fuzz/matrix_file_fuzzer.cc >"$out/all.cc"
if [[ ! -e $out/fuzzer || -n $(find core tests/fuzz tools/fuzz.sh -newer "$out/fuzzer") ]]; then
  read -ra libraries < <(pkg-config --libs absl_statusor absl_str_format absl_strings zlib)
  clang++ -std=c++20 -O1 -gline-tables-only -I. -isystem "$TILEWISE_PREFIX/include" \
    -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS \
    "$out/all.cc" -o "$out/fuzzer" -Wl,-rpath,"$TILEWISE_PREFIX/lib" "${libraries[@]}"
fi

python tests/fuzz/seeds.py "$out/corpus"
for format in npy mtx csv; do
  echo "Fuzzing $format for $seconds s"
  TILEWISE_FUZZ_FILE=$out/input.$format "$out/fuzzer" "$out/corpus/$format" -verbosity=0 -print_funcs=0 \
    -max_total_time="$seconds" -timeout=20 -max_len=1024 -print_final_stats=1 \
    -artifact_prefix="$out/$format-"
done
