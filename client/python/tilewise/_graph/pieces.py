"""Serialized pieces of a step.

Building a step as a protobuf message takes longer than the pool needs to run a small one. Joined
bytes are a valid message too, so the pieces that recur are serialized once and kept.
"""

import functools
import os
import struct

from google.protobuf.descriptor import Descriptor

from tilewise._graph.view import View
from tilewise._transport.elements import ELEMENT_TYPES, DType
from tilewise._transport.options import Precision, precision_message
from tilewise._transport.window import Window
from tilewise.v1.elements_pb2 import Evaluate, Term
from tilewise.v1.job_pb2 import OutputOptions, Step
from tilewise.v1.operand_pb2 import OP_ADJOINT, OP_NONE, OP_TRANSPOSE, Number, Operand

_LENGTH_DELIMITED = 2
_BYTES = [bytes([value]) for value in range(128)]
_MAX_FILE_NAME_BYTES = 240
_DOUBLE = struct.Struct("<d")

_recent = functools.lru_cache(4096)


def _varint(value: int) -> bytes:
    return _BYTES[value] if value < 128 else bytes([value & 127 | 128]) + _varint(value >> 7)


@functools.cache
def key(message: Descriptor, name: str) -> bytes:
    """What starts the field of this name, which holds a message."""
    return _varint(message.fields_by_name[name].number << 3 | _LENGTH_DELIMITED)


def field(key: bytes, message: bytes) -> bytes:
    size = len(message)
    return key + (_BYTES[size] if size < 128 else _varint(size)) + message


# Pieces of a `Step`.


@_recent
def output(keep: bool, vector: bool, options: bytes = b"") -> bytes:
    """`options` are further fields of `OutputOptions`."""
    usual = OutputOptions(keep=keep, vector=vector).SerializeToString()
    return field(key(Step.DESCRIPTOR, "outputs"), usual + options)


@_recent
def origin(path: str, line: int) -> bytes:
    if not path:
        return b""
    name = os.path.basename(path).encode(errors="backslashreplace")[:_MAX_FILE_NAME_BYTES]
    return Step(origin=f"{name.decode(errors='ignore')}:{line}").SerializeToString()


@_recent
def start_of_step(place: tuple[str, int], keep: bool, vector: bool) -> bytes:
    """The origin and the options of a step with one output."""
    return origin(*place) + output(keep, vector)


def precision(value: Precision) -> bytes:
    return Step(precision=precision_message(value)).SerializeToString()


# Pieces of an `Operand`.


@_recent
def step_output(step: int, output: int) -> bytes:
    return Operand(step_output={"step": step, "output": output}).SerializeToString()


@_recent
def selection(view: View, whole: Window) -> bytes:
    """The window and the op. They cannot say that a view is conjugated but not transposed."""
    return Operand(
        window=None if view.window == whole else view.window.message(),
        op=(OP_ADJOINT if view.conjugated else OP_TRANSPOSE) if view.transposed else OP_NONE,
    ).SerializeToString()


# Pieces of an `Evaluate`.


def _term(term: Term) -> bytes:
    return Evaluate(terms=[term]).SerializeToString()


def operand_term(position: int) -> bytes:
    return _term(Term(operand=position))


@_recent
def function_term(function: str, element_type: int, *arguments: int) -> bytes:
    return _term(Term(function=function, type=element_type, arguments=arguments))  # type: ignore[arg-type]


def number_term(value: complex, dtype: DType) -> bytes:
    if dtype.kind == "f":
        before, after = _around_a_real_number(dtype)
        return before + _DOUBLE.pack(float(value.real)) + after
    if dtype.kind == "c":
        number = Number(real=value.real, imag=value.imag)
        return _term(Term(number=number, type=ELEMENT_TYPES[dtype]))
    return _term(Term(integer=int(value.real), type=ELEMENT_TYPES[dtype]))


def number_in(term: bytes) -> complex:
    number = Evaluate.FromString(term).terms[0].number
    return complex(number.real, number.imag)


@functools.cache
def _around_a_real_number(dtype: DType) -> list[bytes]:
    sample = _term(Term(number=Number(real=0.1), type=ELEMENT_TYPES[dtype]))
    return sample.split(_DOUBLE.pack(0.1))


@functools.cache
def reduction(name: str, axis: int | None) -> bytes:
    return Evaluate(reduction=f"REDUCTION_{name}", axis=axis).SerializeToString()
