"""A GoogleTest program that runs on several MPI ranks."""

def mpi_test(name, ranks, minimal_ranks = [], size = "medium", **kwargs):
    """Builds the program `name`, and the test `name_<n>_ranks` for each n in `ranks`.

    Args:
      name: the program.
      ranks: the numbers of ranks on which it runs.
      minimal_ranks: those on which it runs on the minimal device, as `name_minimal_<n>_ranks`.
      size: of each test.
      **kwargs: for the program.
    """
    native.cc_binary(name = name, testonly = True, visibility = ["//tests:__pkg__"], **kwargs)
    for prefix, counts, env in [
        (name, ranks, {}),
        (name + "_minimal", minimal_ranks, {"TILEWISE_TEST_DEVICE": "minimal"}),
    ]:
        for count in counts:
            native.sh_test(
                name = "%s_%d_ranks" % (prefix, count),
                size = size,
                srcs = ["//tools:mpirun.sh"],
                args = [str(count), "$(rootpath :%s)" % name],
                data = [name],
                env = env,
                tags = ["cpu:2", "%d_ranks" % count],
            )
