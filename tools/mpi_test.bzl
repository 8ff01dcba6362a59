"""A GoogleTest program that runs on several MPI ranks."""

def mpi_test(name, ranks, size = "medium", **kwargs):
    """Builds the program `name`, and the test `name_<n>_ranks` for each n in `ranks`."""
    native.cc_binary(name = name, testonly = True, visibility = ["//tests:__pkg__"], **kwargs)
    for count in ranks:
        native.sh_test(
            name = "%s_%d_ranks" % (name, count),
            size = size,
            srcs = ["//tools:mpirun.sh"],
            args = [str(count), "$(rootpath :%s)" % name],
            data = [name],
            tags = ["cpu:2", "%d_ranks" % count],
        )
