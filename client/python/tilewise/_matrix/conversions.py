"""The ways to ask for a handle's values: as an array, a number or text."""

from typing import Any, NoReturn

import numpy as np
from numpy.typing import DTypeLike

from tilewise import errors
from tilewise._graph import transfer
from tilewise._matrix import notebook, printing
from tilewise._matrix.subscripts import Subscripts
from tilewise._transport.elements import Array

# DLPack's devices: the host's memory, and that of a device which it does not know.
_HOST, _OTHER_DEVICE = (1, 0), (12, 0)


class Conversions(Subscripts):
    __slots__ = ()

    def numpy(self, out: Array | None = None) -> Array:
        """Waits for the matrix and downloads it, into a new array or into `out`.

        `out` may have any memory layout, and any type that holds the values without loss.
        """
        if out is not None:
            self._check_output(out)
        return transfer.download(self._node, out)

    def tolist(self) -> Any:
        """Downloads it as lists of Python's numbers."""
        return self.numpy().tolist()

    def item(self, *position: Any) -> Any:
        """The only element, or the one at this position, as a Python number."""
        if len(position) == 1 and not isinstance(position[0], tuple):
            return self.flat[position[0]].item()
        if position:
            return self[position[0] if len(position) == 1 else position].item()
        if self.size != 1:
            raise errors.InvalidArgumentError(
                f"a matrix of shape {self.shape} is not a single number"
            )
        return self.numpy().item()

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise errors.InvalidArgumentError(
                "a matrix on the pool cannot be viewed without a copy"
            )
        return np.asarray(self.numpy(), dtype)

    def __dlpack__(
        self,
        /,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        if dl_device != _HOST or copy is False:
            raise BufferError("a handle can only be copied to the host; ask for device='cpu'")
        options: dict[str, Any] = {} if max_version is None else {"max_version": max_version}
        return self.numpy().__dlpack__(stream=stream, **options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _OTHER_DEVICE

    def __float__(self) -> float:
        if self.dtype.kind == "c":
            raise errors.ElementTypeError(f"a {self.dtype} number is not a float; use complex()")
        return float(self.item())

    def __int__(self) -> int:
        return int(self.item() if self.dtype.kind in "bi" else float(self))

    def __index__(self) -> int:
        if self.shape or self.dtype.kind != "i":
            raise errors.ElementTypeError(
                f"a {self.dtype} matrix of shape {self.shape} is not a single integer"
            )
        return int(self)

    def __complex__(self) -> complex:
        return complex(self.item())

    def __bool__(self) -> bool:
        return bool(self.item())

    def __round__(self, ndigits: int | None = None) -> Any:
        return round(self.item()) if ndigits is None else np.round(self, ndigits)

    def __repr__(self) -> str:
        return printing.description(self)

    def _repr_html_(self) -> str:
        return notebook.matrix_views(self)["text/html"]

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        # Without this a notebook would also call `repr`, which waits.
        return notebook.matrix_views(self)

    def __str__(self) -> str:
        return printing.values(self)

    def __format__(self, specification: str) -> str:
        if not self.shape:
            return format(self.numpy()[()], specification)
        if specification:
            raise errors.ElementTypeError(
                f"the format {specification!r} needs a single number, not the shape {self.shape}"
            )
        return str(self)

    def __reduce__(self) -> NoReturn:
        raise errors.ElementTypeError(
            "a handle cannot leave its session; name the matrix with persist() and pass the name"
        )

    def _check_output(self, out: object) -> None:
        if not isinstance(out, np.ndarray):
            raise errors.ElementTypeError(f"out is a {type(out).__name__}; it must be an array")
        if out.shape != self.shape:
            raise errors.InvalidArgumentError(
                f"out has shape {out.shape} but the matrix has shape {self.shape}"
            )
        if out.dtype.kind not in f"fc{self.dtype.kind}" or not np.can_cast(self.dtype, out.dtype):
            raise errors.ElementTypeError(f"out is {out.dtype}, which cannot hold {self.dtype}")
        if not out.flags.writeable:
            raise errors.InvalidArgumentError("out is read-only")
