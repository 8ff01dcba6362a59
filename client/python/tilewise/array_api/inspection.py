"""The standard's answers about what the namespace can do."""

from typing import Any

import numpy as np

from tilewise._matrix.device import Device
from tilewise._transport.elements import ELEMENT_TYPES, DType


class Info:
    """`device` is that of the handle which gave the namespace. The module itself has none."""

    def __init__(self, device: Device | None) -> None:
        self._device = device

    def capabilities(self) -> dict[str, Any]:
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": 2}

    def default_device(self) -> Device | None:
        return self._device

    def devices(self) -> tuple[Device, ...]:
        return () if self._device is None else (self._device,)

    def default_dtypes(self, *, device: Any = None) -> dict[str, DType]:
        kinds = {
            "real floating": float,
            "complex floating": complex,
            "integral": int,
            "indexing": int,
        }
        return {name: np.dtype(kind) for name, kind in kinds.items()}

    def dtypes(self, *, device: Any = None, kind: Any = None) -> dict[str, DType]:
        return {each.name: each for each in ELEMENT_TYPES if kind is None or np.isdtype(each, kind)}


def __array_namespace_info__() -> Info:
    return Info(None)
