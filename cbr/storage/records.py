"""Named byte strings as a chain of rows, in which each checksum covers all that came before."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

# SQLite holds a whole row in memory, and refuses one of a gigabyte.
ROW_BYTES = 2**24
_CONTINUED = "+"

Row = tuple[int, bytes, bytes, bytes]


class Record(NamedTuple):
    name: str
    data: bytes

    @classmethod
    def of(cls, name: str, plain: Any) -> "Record":
        """From JSON data."""
        text = json.dumps(plain, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
        return cls(name, text.encode(errors="surrogatepass"))

    def parsed(self) -> Any:
        return json.loads(self.data.decode(errors="surrogatepass"))


class Link(NamedTuple):
    """A place in a chain. Two files with the same link hold the same rows up to it."""

    number: int = 0
    checksum: bytes = b""

    def next(self, name: bytes, data: bytes) -> "Link":
        hashed = hashlib.sha256(self.checksum + name + b"\0")
        hashed.update(data)
        return Link(self.number + 1, hashed.digest())


START = Link()


def to_rows(records: Iterable[Record], link: Link) -> Iterator[Row]:
    """The rows that follow `link`."""
    for record in records:
        for start in range(0, len(record.data) or 1, ROW_BYTES):
            name = (_CONTINUED if start else record.name).encode()
            data = record.data[start : start + ROW_BYTES]
            link = link.next(name, data)
            yield link.number, name, data, link.checksum


def from_rows(rows: Iterable[Row], link: Link, head: Link) -> list[Record]:
    """The records of the rows that lead from `link` to `head`."""
    pieces: list[tuple[str, list[bytes]]] = []
    for number, name, data, checksum in rows:
        link = link.next(name, data)
        if link != (number, checksum):
            raise ValueError(f"record {link.number} fails its checksum")
        if name.decode() != _CONTINUED:
            pieces.append((name.decode(), []))
        pieces[-1][1].append(data)
    if link != head:
        raise ValueError("its last records are missing")
    return [Record(name, b"".join(parts)) for name, parts in pieces]
