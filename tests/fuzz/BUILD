# tools/fuzz.sh links this with libFuzzer and the sanitizers. Here it is only kept compiling.
cc_library(
    name = "matrix_file_fuzzer",
    srcs = ["matrix_file_fuzzer.cc"],
    deps = ["//core/formats"],
)
