"""Checks the options that many calls share, and converts them for the service."""

import datetime
import numbers
import operator
from typing import Literal, get_args

from google.protobuf.duration_pb2 import Duration

from tilewise import errors
from tilewise.v1 import precision_pb2
from tilewise.v1.operand_pb2 import Number

Layout = Literal["grid", "tall", "wide", "replicated"]
PrecisionName = Literal["auto", "native", "emulated", "tf32"]
# A number is the bits that each row and column of a product keeps.
Precision = PrecisionName | int
Seconds = float | datetime.timedelta

MAX_EXTENT = 1 << 48
_MAX_BITS = 128
_MAX_SECONDS = 100 * 365 * 24 * 3600


def layout_name(layout: Layout | None) -> str:
    """The name of the protocol's enum value."""
    if layout is None:
        return "LAYOUT_UNSPECIFIED"
    if layout not in get_args(Layout):
        raise errors.InvalidArgumentError(
            f"the layout {layout!r} is not one of {', '.join(get_args(Layout))}"
        )
    return f"LAYOUT_{layout.upper()}"


def precision_message(precision: Precision) -> precision_pb2.Precision:
    if isinstance(precision, str) and precision in get_args(PrecisionName):
        mode = "UNSPECIFIED" if precision == "auto" else precision.upper()
        return precision_pb2.Precision(mode=f"PRECISION_MODE_{mode}")
    whole = isinstance(precision, numbers.Integral) and not isinstance(precision, bool)
    if whole and 0 < int(precision) <= _MAX_BITS:
        return precision_pb2.Precision(mode="PRECISION_MODE_EMULATED", bits=int(precision))
    raise errors.InvalidArgumentError(
        f"the precision {precision!r} is not one of {', '.join(get_args(PrecisionName))} "
        f"or a number of bits from 1 to {_MAX_BITS}"
    )


def duration(what: str, time: Seconds | None) -> Duration | None:
    if time is None:
        return None
    seconds = time.total_seconds() if isinstance(time, datetime.timedelta) else time
    if not 0 < seconds <= _MAX_SECONDS:
        raise errors.InvalidArgumentError(
            f"{what} is {seconds} seconds; it must be above 0 and at most 100 years"
        )
    message = Duration()
    message.FromNanoseconds(round(seconds * 1e9))
    return message


def time_to_live(name: str | None, ttl: Seconds | None) -> Duration | None:
    if name == "":
        raise errors.InvalidArgumentError("a matrix's name cannot be empty")
    if name is None and ttl is not None:
        raise errors.InvalidArgumentError("ttl applies to named matrices; give a name too")
    return duration("ttl", ttl)


def number(value: complex) -> Number:
    value = complex(value)
    return Number(real=value.real, imag=value.imag)


def checked_axis(axis: int, shape: tuple[int, ...]) -> int:
    """The axis, counted from the first."""
    index = integer("axis", axis)
    if not -len(shape) <= index < len(shape):
        raise errors.AxisError(f"axis {index} is out of range for the shape {shape}")
    return index % len(shape)


def integer(what: str, value: int) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise errors.ElementTypeError(f"{what} is {value!r}; it must be an integer") from None


def diagonal_offset(offset: int) -> int:
    """All diagonals beyond the largest matrix are alike."""
    return max(-MAX_EXTENT, min(integer("the offset", offset), MAX_EXTENT))
