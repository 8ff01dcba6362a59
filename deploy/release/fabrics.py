"""Keeps the bundled libraries for InfiniBand and its kin out of the way of the host's.

Open MPI is linked to these libraries, but the release has none of their drivers. NCCL and its
plug-ins load the same libraries by name, and the loader would hand them the copies that a rank has
loaded already. It also binds each call to the first library that has its symbol. So the bundled
copies get other names, and so do their symbols.
"""

import tempfile
from pathlib import Path

from release.toolchain import PREFIX, binutils, patchelf

LIBRARIES = ("libibverbs.*", "librdmacm.*", "libefa.*", "libnl-*", "libfabric.*", "libuc[cmpst].*")
# The loader's own, which every library may have.
LOADER_SYMBOLS = {"_init", "_fini"}


def make_private(folder: Path, binaries: list[Path]) -> None:
    """Renames those libraries in `folder`. `binaries` has them, and all that may use them."""
    libraries = [path for pattern in LIBRARIES for path in folder.glob(pattern)]
    names = {path.name: path.name.replace("lib", "libtilewise_", 1) for path in libraries}
    symbols = set().union(*map(_exported, libraries)) - LOADER_SYMBOLS
    with tempfile.NamedTemporaryFile("w") as renames:
        renames.writelines(f"{symbol} tilewise_{symbol}\n" for symbol in sorted(symbols))
        renames.flush()
        for binary in binaries:
            needed = sorted(names.keys() & set(patchelf("--print-needed", binary).split()))
            if needed or binary in libraries:
                patchelf("--rename-dynamic-symbols", renames.name, binary)
            if needed:
                pairs = [("--replace-needed", name, names[name]) for name in needed]
                patchelf(*(word for pair in pairs for word in pair), binary)
    for library in libraries:
        patchelf("--set-soname", names[library.name], library)
        _forget_toolchain(library)
        library.rename(folder / names[library.name])


def _forget_toolchain(library: Path) -> None:
    """Where the toolchain still exists, its drivers would be loaded, and bring the public names."""
    prefix = bytes(PREFIX)
    library.write_bytes(library.read_bytes().replace(prefix, b"/dev/null".ljust(len(prefix), b"/")))


def _exported(library: Path) -> set[str]:
    listing = binutils("nm", "--dynamic", "--defined-only", "--format=posix", library)
    rows = map(str.split, listing.splitlines())
    # Kind A is the name of a version.
    return {name.partition("@")[0] for name, kind, *_ in rows if kind != "A"}
