"""A log as static files (c2sp.org/tlog-tiles). A tile at level L holds up to 256 nodes of the tree's level 8L."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from evalledger.commitments.merkle import HASH_BYTES, ReadNode, node_hash
from evalledger.schemas.errors import Malformed

TILE_HEIGHT = 8
TILE_WIDTH = 1 << TILE_HEIGHT
MAX_ENTRY_BYTES = 0xFFFF

Fetch = Callable[[str], bytes | None]  # the file at a path, or None if there is none

_MAX_LEVEL = 63
_CACHED_TILES = 256
_PATH = re.compile(r"tile/(entries|[0-9]{1,2})/((?:x[0-9]{3}/){0,6}[0-9]{3})(?:\.p/([0-9]{1,3}))?")


class Tile(NamedTuple):
    """Tile `n` of a level. Level None is the bundle of the entries whose hashes are in tile `n` of level 0."""

    level: int | None
    n: int
    width: int = TILE_WIDTH

    @property
    def path(self) -> str:
        digits = str(self.n)
        digits = "0" * (-len(digits) % 3) + digits
        number = "".join(f"x{digits[start : start + 3]}/" for start in range(0, len(digits) - 3, 3)) + digits[-3:]
        partial = "" if self.width == TILE_WIDTH else f".p/{self.width}"
        return f"tile/{'entries' if self.level is None else self.level}/{number}{partial}"

    @property
    def span(self) -> range:
        """The positions of its hashes within their level, or the indexes of its entries."""
        return range(self.n * TILE_WIDTH, self.n * TILE_WIDTH + self.width)

    def exists_at(self, size: int) -> bool:
        """Whether a tree of `size` has all that the tile holds, as it has for partial tiles of earlier sizes."""
        return self.span.stop <= _count(self.level, size)


def parse_tile_path(path: str) -> Tile:
    """Raises `Malformed` unless `path` is the one spelling of a tile's path."""
    if match := _PATH.fullmatch(path):
        level = None if match[1] == "entries" else int(match[1])
        tile = Tile(level, int(match[2].replace("x", "").replace("/", "")), int(match[3] or TILE_WIDTH))
        if tile.path == path and 1 <= tile.width <= TILE_WIDTH and (level or 0) <= _MAX_LEVEL:
            return tile
    raise Malformed(f"{path[:80]!r} is not the path of a tile")


def tiles_at(level: int | None, size: int, old_size: int = 0) -> Iterator[Tile]:
    """One level's tiles in a tree of `size`, in order, less those that a tree of `old_size` had as well."""
    count, old_count = _count(level, size), _count(level, old_size)
    if count > old_count:
        for n in range(old_count // TILE_WIDTH, -(-count // TILE_WIDTH)):
            yield Tile(level, n, min(TILE_WIDTH, count - n * TILE_WIDTH))


def tiles_of(size: int, old_size: int = 0) -> Iterator[Tile]:
    """The entry bundles and hash tiles of a tree of `size`, less those that a tree of `old_size` had as well."""
    for level in (None, *range(-(-size.bit_length() // TILE_HEIGHT))):
        yield from tiles_at(level, size, old_size)


def hash_tile(tile: Tile, read_node: ReadNode) -> bytes:
    if tile.level is None:
        raise ValueError("an entry bundle is not made of hashes")
    return b"".join(read_node(tile.level * TILE_HEIGHT, n) for n in tile.span)


def encode_bundle(entries: Iterable[bytes]) -> bytes:
    """Raises `Malformed` for an entry that is too long to be served."""
    try:
        return b"".join(len(entry).to_bytes(2) + entry for entry in entries)
    except OverflowError as error:
        raise Malformed(f"an entry in a bundle holds at most {MAX_ENTRY_BYTES} bytes") from error


def decode_bundle(data: bytes, width: int) -> list[bytes]:
    """Raises `Malformed` unless `data` is exactly `width` entries."""
    entries, end = [], 0
    for _ in range(width):
        start = end + 2
        end = start + int.from_bytes(data[end:start])
        entries.append(data[start:end])
    if end != len(data):
        raise Malformed(f"the bundle does not hold exactly {width} entries")
    return entries


def fetch_entries(size: int, fetch: Fetch, start: int = 0) -> Iterator[bytes]:
    """The entries of a tree of `size` from index `start`, unverified. Raises `Malformed` for a bad or lost bundle."""
    for tile in tiles_at(None, size, start):
        data, width = _fetch_or_full(tile, fetch)
        yield from decode_bundle(data, width)[max(0, start - tile.span.start) : tile.width]


def tile_reader(size: int, fetch: Fetch) -> ReadNode:
    """Reads the nodes of a tree of `size`, raising `Malformed` for a missing or misshapen tile.

    The nodes are unverified: check what is built from them, a root or a proof, against a signed checkpoint.
    """

    @lru_cache(_CACHED_TILES)
    def hashes(level: int, n: int) -> bytes:
        tile = Tile(level, n, min(TILE_WIDTH, _count(level, size) - n * TILE_WIDTH))
        data, width = _fetch_or_full(tile, fetch)
        if len(data) != width * HASH_BYTES:
            raise Malformed(f"{tile.path} does not hold exactly {width} hashes")
        return data

    def read_node(level: int, n: int) -> bytes:
        if not 0 <= n < size >> level:
            raise ValueError(f"node ({level}, {n}) is not in a tree of {size}")
        tile_level, height = divmod(level, TILE_HEIGHT)
        tile_n, first = divmod(n << height, TILE_WIDTH)
        data = hashes(tile_level, tile_n)
        row = [data[i * HASH_BYTES : (i + 1) * HASH_BYTES] for i in range(first, first + (1 << height))]
        while len(row) > 1:
            row = list(map(node_hash, row[::2], row[1::2], strict=False))
        return row[0]

    return read_node


def _count(level: int | None, size: int) -> int:
    return size >> (TILE_HEIGHT * (level or 0))


def _fetch_or_full(tile: Tile, fetch: Fetch) -> tuple[bytes, int]:
    """A tile's bytes and their width. A log may delete a partial tile once the full one exists."""
    for width in sorted({tile.width, TILE_WIDTH}):
        if (data := fetch(tile._replace(width=width).path)) is not None:
            return data, width
    raise Malformed(f"the log does not serve {tile.path}")
