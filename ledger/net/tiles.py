"""Check a log's tiles against a checkpoint. Each function raises `Malformed` if they do not match."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

from evalledger.commitments import merkle, tiles
from evalledger.commitments.checkpoints import Checkpoint
from evalledger.schemas.entries import Header
from evalledger.schemas.errors import Malformed
from evalledger.verify.record.codec import decode_header, timeline_of

MAX_ENTRIES = 100_000_000
MAX_KINDS = 1_000_000


@dataclass(kw_only=True)
class Survey:
    """All the headers in a range of the log. Nothing in that range can have been left out."""

    size: int
    kinds: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    """How many entries of each kind, by subject."""
    times: dict[str, str] = field(default_factory=dict)
    """Of the last entry on each timeline."""


def prefix_root(fetch: tiles.Fetch, size: int, checkpoint: Checkpoint) -> bytes:
    """The root that the checkpoint's tree had at `size`."""
    if size == checkpoint.size:
        return checkpoint.root
    if size < 1:
        raise Malformed("no ledger is empty")
    node = tiles.tile_reader(checkpoint.size, fetch)
    root, proof = merkle.root_at(size, node), merkle.consistency_proof(size, checkpoint.size, node)
    if not merkle.proves_consistency(proof, size, root, checkpoint.size, checkpoint.root):
        raise Malformed("the tiles served are not those of the checkpoint")
    return root


def require_included(fetch: tiles.Fetch, header: bytes, index: int, checkpoint: Checkpoint) -> None:
    _, size, root = checkpoint
    proof = merkle.inclusion_proof(index, size, tiles.tile_reader(size, fetch)) if index < size else []
    if not merkle.proves_inclusion(proof, merkle.leaf_hash(header), index, size, root):
        raise Malformed(f"entry {index} is not in the log as it was shown")


def survey(
    fetch: tiles.Fetch,
    checkpoint: Checkpoint,
    start: int = 0,
    *,
    check_tiles: bool = False,
    visit: Callable[[Header], None] = lambda _: None,
) -> Survey:
    """Read the headers from `start` on. `check_tiles` also holds every tile of hashes against them.

    `visit` sees each header, which is proven only once this returns.
    """
    if checkpoint.size - start > MAX_ENTRIES:
        raise Malformed(f"the checkpoint claims more than the {MAX_ENTRIES:,} entries that can be read")
    node = tiles.tile_reader(checkpoint.size, fetch)
    frontier, found, distinct = merkle.Frontier.read(start, node), Survey(size=checkpoint.size), 0
    for index, data in enumerate(tiles.fetch_entries(checkpoint.size, fetch, start), start):
        completed, header = frontier.append(merkle.leaf_hash(data)), decode_header(data)
        distinct += header.kind not in found.kinds[header.subject]
        if distinct > MAX_KINDS:
            raise Malformed("the log has more subjects and kinds than can be read")
        found.kinds[header.subject][header.kind] += 1
        found.times[timeline_of(header.subject, header.v)] = header.time
        visit(header)
        for level in range(0, len(completed) // merkle.HASH_BYTES if check_tiles else 0, tiles.TILE_HEIGHT):
            if node(level, index >> level) != completed[level * merkle.HASH_BYTES :][: merkle.HASH_BYTES]:
                raise Malformed(f"the tiles of hashes do not agree with entry {index}")
    if frontier.root() != checkpoint.root:
        raise Malformed("the entries served are not those of the checkpoint")
    return found
