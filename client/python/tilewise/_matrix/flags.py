"""A handle's `flags`, which libraries such as SciPy read before they choose a routine."""

import dataclasses


@dataclasses.dataclass(frozen=True)
class Flags:
    """Those that the same view of a C-ordered NumPy array would have. They cannot be set."""

    c_contiguous: bool
    f_contiguous: bool
    owndata: bool
    writeable: bool

    @property
    def contiguous(self) -> bool:
        return self.c_contiguous

    @property
    def fortran(self) -> bool:
        return self.f_contiguous

    @property
    def carray(self) -> bool:
        return self.c_contiguous and self.writeable

    def __getitem__(self, name: str) -> bool:
        return bool(getattr(self, name.lower()))
