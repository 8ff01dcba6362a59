"""Numbers as text files spell them: 12., .45, +3, -2.8E2, 1.5D+02, inf and nan."""

import re

_MANTISSA = {b".": rb"\d+(?:\.\d*)?|\.\d+", b",": rb"\d+(?:,\d+|,(?=[ed]))?|,\d+"}
_UNSIGNED = {
    mark: rb"(?i:(?:%s)(?:[ed][+-]?\d+)?|inf(?:inity)?|nan)" % digits
    for mark, digits in _MANTISSA.items()
}
_REAL = {mark: re.compile(rb"[+-]?" + number) for mark, number in _UNSIGNED.items()}
_COMPLEX = {
    mark: re.compile(rb"(?:([+-]?%s)(?=[+-]))?([+-]?%s)[ij]" % (number, number))
    for mark, number in _UNSIGNED.items()
}
_TO_PYTHON = bytes.maketrans(b",dD", b".ee")


def parse_real(text: bytes, decimal: bytes = b".") -> float | None:
    return float(text.translate(_TO_PYTHON)) if _REAL[decimal].fullmatch(text) else None


def parse_complex(text: bytes, decimal: bytes) -> complex | None:
    """Also takes 2j, 1+2j and (1+2j), with i or j. A real number stays a `float`."""
    if (real := parse_real(text, decimal)) is not None:
        return real
    # Only around a complex number: to an accountant, (3) is −3.
    if text.startswith(b"(") and text.endswith(b")"):
        text = text[1:-1]
    if match := _COMPLEX[decimal].fullmatch(text):
        return complex(*(float(part.translate(_TO_PYTHON)) for part in match.groups(b"0")))
    return None
