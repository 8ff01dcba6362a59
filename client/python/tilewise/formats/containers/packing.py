"""NetCDF's conventions for packed and missing values, which HDF5 and Zarr arrays also follow."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tilewise.errors import FileFormatError
from tilewise.formats.base import Array
from tilewise.formats.sliced import matrix_dtype

# What NetCDF leaves in elements that were never written. Bytes have no such value.
_DEFAULT_FILLS = {
    "i2": -32767,
    "u2": 65535,
    "i4": -2147483647,
    "u4": 4294967295,
    "i8": -9223372036854775806,
    "u8": 18446744073709551614,
    "f4": 9.969209968386869e36,
    "f8": 9.969209968386869e36,
}


class Packing:
    """Turns an array's stored elements into its values, with NaN for the missing ones.

    In a `netcdf` file, the default fill value and elements outside the valid range are missing too.
    """

    def __init__(
        self, label: str, stored: np.dtype[Any], attributes: Mapping[str, Any], netcdf: bool = False
    ) -> None:
        self.dtype = matrix_dtype(label, stored)
        unsigned = stored.kind == "i" and text_of(attributes.get("_Unsigned")).lower() == "true"
        self._meant = np.dtype(stored.str.replace("i", "u")) if unsigned else stored

        def numbers(name: str, count: int | None = None) -> Array:
            values = np.ravel(attributes.get(name, ()))
            if values.size and (
                values.dtype.kind not in "biufc" or count not in (None, values.size)
            ):
                raise FileFormatError(
                    f"{label}: its attribute {name} is {values.tolist()!r:.80}, not "
                    f"{'two numbers' if count == 2 else 'a number'}"
                )
            return values

        def elements(values: Array) -> Array:
            """A float32 array's mark is often a float64, and an unsigned one's a signed number."""
            if stored.kind == "f" or (unsigned and values.dtype.kind == "i"):
                with np.errstate(over="ignore"):
                    return values.astype(stored).view(self._meant)
            return values

        self._scale, self._offset = numbers("scale_factor", 1), numbers("add_offset", 1)
        # Only NetCDF's other names show that floats are packed: cosmology has a scale factor too.
        alone = not netcdf and not {"add_offset", "_FillValue"} & set(attributes)
        if alone and stored.kind in "fc" and np.any(self._scale != 1):
            raise FileFormatError(
                f"{label}: its scale_factor of {self._scale[0]} may or may not be NetCDF's; open "
                "the array with its library and pass it to upload, which gives the stored values"
            )
        if factors := [factor for factor in (self._scale, self._offset) if factor.size]:
            self.dtype = matrix_dtype(label, np.result_type(self._meant, *factors))
        fill = numbers("_FillValue", 1)
        if netcdf and not fill.size and stored.str[1:] in _DEFAULT_FILLS:
            fill = np.array([_DEFAULT_FILLS[stored.str[1:]]], stored)
        marks = [*elements(fill), *elements(numbers("missing_value"))]
        self._marks = [mark for mark in marks if not np.isnan(mark)]
        self._least = self._most = np.empty(0)
        if netcdf:
            valid = elements(numbers("valid_range", 2))
            self._least = valid[:1] if valid.size else elements(numbers("valid_min", 1))
            self._most = valid[1:] if valid.size else elements(numbers("valid_max", 1))

    def unpack(self, stored: Array) -> Array:
        """May overwrite `stored`."""
        stored = stored.view(self._meant)
        missing = [
            *(stored == mark for mark in self._marks),
            *(stored < least for least in self._least),
            *(stored > most for most in self._most),
        ]
        values = stored.astype(self.dtype, copy=False)
        for mask in missing:
            values[mask] = np.nan
        for scale in self._scale:
            values *= scale
        for offset in self._offset:
            values += offset
        return values


def text_of(attribute: object) -> str:
    """An attribute that may be stored as bytes. Empty if it is not text."""
    if isinstance(attribute, bytes):
        return attribute.decode(errors="replace")
    return attribute if isinstance(attribute, str) else ""
