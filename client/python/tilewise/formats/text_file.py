"""Reads a text file, plain or gzip, in chunks of whole lines."""

import codecs
import gzip
import io
import itertools
import os
import zlib
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from tilewise.errors import FileFormatError
from tilewise.formats.base import open_regular

BLANKS = b" \t\r"
_CHUNK_BYTES = 2 << 20
_MAX_LINE_BYTES = 64 << 20
_MAX_BYTES_IN_FLIGHT = 8 << 20


class TextError(Exception):
    """What is wrong at one place in some text. A column is a cell or a number, from 1."""

    def __init__(self, line: int, column: int, cause: str) -> None:
        super().__init__(line, column, cause)
        self.line, self.column, self.cause = line, column, cause

    def within(self, path: str, lines_before: int = 0) -> FileFormatError:
        line = lines_before + self.line
        return FileFormatError(f"{path}: line {line}, column {self.column}: {self.cause}")


def _read_bytes(path: str) -> Iterator[bytes]:
    with open_regular(path) as file:
        compressed = file.read(2) == b"\x1f\x8b"
        file.seek(0)
        read = gzip.GzipFile(fileobj=file).read if compressed else file.read
        try:
            data = read(_CHUNK_BYTES)
            if b"\0" in data:
                raise FileFormatError(
                    f"{path}: is neither .npy nor UTF-8 text; "
                    "save a workbook or UTF-16 text as UTF-8 CSV"
                )
            data = data.removeprefix(codecs.BOM_UTF8)
            while data:
                yield data
                data = read(_CHUNK_BYTES)
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise FileFormatError(f"{path}: the gzip data is truncated or damaged") from error


def _whole_lines(path: str) -> Iterator[bytes]:
    unfinished: list[bytes] = []
    after_return = False
    for data in _read_bytes(path):
        if after_return:
            data = data.removeprefix(b"\n")
        after_return = data.endswith(b"\r")
        if b"\r" in data:
            data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if end := data.rfind(b"\n") + 1:
            yield b"".join([*unfinished, memoryview(data)[:end]])
            unfinished.clear()
        unfinished.append(data[end:])
        if sum(map(len, unfinished)) > _MAX_LINE_BYTES:
            raise FileFormatError(f"{path}: has a line of more than {_MAX_LINE_BYTES >> 20} MiB")
    if any(unfinished):
        yield b"".join([*unfinished, b"\n"])


def read_chunks(path: str, skip: int = 0) -> Iterator[bytes]:
    """Yield about 2 MiB at a time, after `skip` lines. Every line ends with a bare line feed."""
    for chunk in _whole_lines(path):
        if skip:
            *skipped, chunk = chunk.split(b"\n", min(skip, len(chunk)))
            skip -= len(skipped)
        if chunk:
            yield chunk


def read_lines(path: str) -> Iterator[tuple[int, bytes]]:
    """Yield each line's number and its text without the end."""
    lines = (line[:-1] for chunk in _whole_lines(path) for line in io.BytesIO(chunk))
    return enumerate(lines, 1)


def count_lines(chunk: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord("\n")))


def parse_chunks[T](path: str, skip: int, parse: Callable[[bytes], T]) -> Iterator[T]:
    """Parse what follows `skip` lines on several threads, and yield the results in order."""
    tasks: deque[tuple[int, Future[T]]] = deque()
    chunks_done = 0

    def finish_oldest() -> T:
        nonlocal chunks_done
        try:
            result = tasks.popleft()[1].result()
        except TextError as error:
            # Lines are counted only now, which spares every sound file a pass.
            earlier = itertools.islice(read_chunks(path, skip), chunks_done)
            raise error.within(path, skip + sum(map(count_lines, earlier))) from None
        chunks_done += 1
        return result

    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        for chunk in read_chunks(path, skip):
            tasks.append((len(chunk), pool.submit(parse, chunk)))
            while sum(size for size, _ in tasks) > _MAX_BYTES_IN_FLIGHT:
                yield finish_oldest()
        while tasks:
            yield finish_oldest()
