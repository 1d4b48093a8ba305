"""A file's content, unpacked and decoded a block at a time."""

import gzip
import io
import json
import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path
from typing import IO, Self

from recfunnel.components.data import limits

BLOCK = 32 * 2**20

_GZIP = b"\x1f\x8b"


def line_counts(path: Path) -> Iterator[int]:
    """Of each block in turn."""
    with _unpacked(path) as file:
        while block := file.read(BLOCK):
            yield block.count(b"\n")


@dataclass(frozen=True)
class Text:
    """Each pass over it reads the file again, in blocks of whole lines. There is one at least."""

    path: Path
    encoding: str

    @classmethod
    def of(cls, path: Path, encoding: str | None) -> Self:
        with _unpacked(path) as file:
            start = file.read(100)
        # Despite its home, this only looks at the byte-order mark and at zero bytes.
        text = cls(path, encoding or json.detect_encoding(start))
        # The older `::` files are in Latin-1, and the newer in UTF-8.
        is_latin = not encoding and re.match(rb"\d+::", start) and not text._decodes()
        return replace(text, encoding="latin-1") if is_latin else text

    def __iter__(self) -> Iterator[str]:
        with io.TextIOWrapper(_unpacked(self.path), self.encoding) as file:
            yield _next_block(file).lstrip("\ufeff")
            while block := _next_block(file):
                yield block

    def top(self) -> str:
        with io.TextIOWrapper(_unpacked(self.path), self.encoding) as file:
            return file.read(1_000_000).lstrip("\ufeff")

    def _decodes(self) -> bool:
        try:
            deque(self, maxlen=0)
        except UnicodeDecodeError:
            return False
        return True


def whole(text: Iterable[str]) -> str:
    if any(size > limits.MAX_WHOLE_TEXT for size in accumulate(map(len, text))):
        raise ValueError(f"it is over {limits.MAX_WHOLE_TEXT / 1e9:g} GB. Split it, or write CSV or Parquet")
    return "".join(text)


def _next_block(file: IO[str]) -> str:
    return file.read(BLOCK) + file.readline(limits.MAX_WHOLE_TEXT)


def _unpacked(path: Path) -> gzip.GzipFile | io.BufferedReader:
    with path.open("rb") as file:
        is_packed = file.read(len(_GZIP)) == _GZIP
    return gzip.open(path) if is_packed else path.open("rb")
