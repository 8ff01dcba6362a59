load("//tools:proto.bzl", "cc_messages", "cc_services", "python_messages")
load("//tools:stage.bzl", "stage")

package(default_visibility = ["//visibility:public"])

PUBLIC = glob(["tilewise/v1/*.proto"])

# The messages that no operation is part of, so that their users do not rebuild when an operation is added.
MATRIX = [
    "tilewise/v1/matrix.proto",
    "tilewise/v1/pool.proto",
    "tilewise/v1/precision.proto",
]

# Services of their own, so that the users of the main one do not rebuild when they change.
BATCH = ["tilewise/v1/batch.proto"]

LOCAL = ["tilewise/v1/local.proto"]

COMMON = [file for file in PUBLIC if file not in BATCH + LOCAL]

LINK = ["tilewise/internal/link.proto"]

exports_files(PUBLIC)

cc_messages(
    name = "matrix",
    srcs = MATRIX,
)

cc_messages(
    name = "v1",
    srcs = [file for file in COMMON if file not in MATRIX],
    imports = MATRIX,
    deps = [":matrix"],
)

cc_services(
    name = "v1_grpc",
    srcs = ["tilewise/v1/service.proto"],
    imports = [file for file in COMMON if not file.endswith("/service.proto")],
    deps = [":v1"],
)

cc_messages(
    name = "batch",
    srcs = BATCH,
    imports = COMMON,
    deps = [":v1"],
)

cc_services(
    name = "batch_grpc",
    srcs = BATCH,
    imports = COMMON,
    deps = [":batch"],
)

cc_messages(
    name = "local",
    srcs = LOCAL,
    imports = MATRIX,
    deps = [":matrix"],
)

cc_services(
    name = "local_grpc",
    srcs = LOCAL,
    imports = MATRIX,
    deps = [":local"],
)

cc_messages(
    name = "link",
    srcs = LINK,
    imports = COMMON,
    deps = [":v1"],
)

cc_services(
    name = "link_grpc",
    srcs = LINK,
    imports = COMMON,
    deps = [":link"],
)

cc_messages(
    name = "shared_tiles",
    srcs = ["tilewise/internal/shared_tiles.proto"],
    imports = MATRIX,
    deps = [":matrix"],
)

python_messages(
    name = "python_source",
    srcs = PUBLIC,
)

stage(
    name = "python",
    srcs = [":python_source"],
)
