"""Write a static site: pages, bundles, tiles and the checkpoint, all of one moment."""

import sys
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor

import msgspec

from evalledger.commitments.tiles import tiles_of
from evalledger.ledger.actions.anchor import anchor_standings
from evalledger.ledger.present.pages.destinations import Destination, destination_at
from evalledger.ledger.present.pages.site import Resource, Site
from evalledger.ledger.store.bundle_writer import write_bundle
from evalledger.ledger.store.database import Database
from evalledger.ledger.store.served import mark_served
from evalledger.ledger.store.store import HasStore
from evalledger.ledger.system.files import PathLike
from evalledger.ledger.system.progress import progress
from evalledger.schemas.errors import BadInput, Problem, Refused
from evalledger.schemas.primitives import Positive

INVENTORY = "evalledger-site.json"
CHECKPOINT = "checkpoint"

_BYTES = "application/octet-stream"
_WRITERS = 8
_BATCH = 128
_PROBLEMS_SHOWN = 20


class WrittenSite(msgspec.Struct, kw_only=True):
    out: str
    entries: int
    benchmarks: list[str]
    files: int
    refreshed: bool


class _Inventory(msgspec.Struct, kw_only=True):
    """Whose site this is, how far its log has come, and which files are ours to replace."""

    first_key: str
    size: Positive
    root: str
    files: list[str]


def write_site(ledger: HasStore, out: PathLike, *, trust: Iterable[PathLike] = ()) -> WrittenSite:
    """Write the site to a folder or `s3://bucket/prefix`. Only files of this ledger's earlier site are replaced."""
    store = ledger.store
    site, destination, database = Site(store, trust), destination_at(out), store.database
    store.check_head()  # a copy that is behind its pin would publish a history that leaves entries out
    mark_served(store.folder, store.database)
    for publication in database.publications():
        anchor_standings(store, publication.body.rules.id, "Nothing was written. Try again.")
        if store.state_for(publication.body.rules.id).is_public:
            store.release(store.state(publication.body.rules.id))
    with database.snapshot():
        checkpoint, first_key = database.checkpoint(), str(store.keys[0])
        benchmarks = [publication.body.rules.id for publication in database.publications()]
        _require_distinct(benchmarks, str(out))
        tiles = {tile.path: tile for tile in tiles_of(checkpoint.size)}
        bundles = {f"benchmarks/{benchmark}/bundle.zip": benchmark for benchmark in benchmarks}
        pages = list(site.paths())
        wanted = {INVENTORY, CHECKPOINT, *tiles, *bundles, *pages}
        ours, taken = _files_of_ours(destination, database, first_key, str(out)), destination.taken(wanted)
        _require_none(sorted(taken - ours), str(out))

        # The names are claimed first, so that a run which is cut short can be run again.
        inventory = _Inventory(
            first_key=first_key, size=checkpoint.size, root=checkpoint.root.hex(), files=sorted(ours | wanted)
        )
        destination.put(INVENTORY, Resource(msgspec.json.encode(inventory), "application/json"))
        destination.sync()
        new_tiles = sorted(tiles.keys() - taken)
        _put_all(destination, "Writing tiles", new_tiles, lambda path: Resource(database.tile(tiles[path]), _BYTES))
        for path, benchmark in bundles.items():
            with destination.bundle(path) as stream:
                write_bundle(store, stream, store.state(benchmark), store.public)
        _put_all(destination, "Writing pages", pages, site.get)
        # Whoever sees the new checkpoint must find all that it covers.
        destination.sync()
        destination.put(CHECKPOINT, Resource(database.signed_checkpoint(), "text/plain; charset=utf-8"))
        destination.sync()
    return WrittenSite(
        out=str(out), entries=checkpoint.size, benchmarks=benchmarks, files=len(wanted), refreshed=bool(ours)
    )


def _files_of_ours(destination: Destination, database: Database, first_key: str, out: str) -> set[str]:
    try:
        earlier = msgspec.json.decode(destination.read(INVENTORY) or b"", type=_Inventory)
    except msgspec.DecodeError, UnicodeError:
        return set()
    if earlier.first_key != first_key:
        raise BadInput(Problem("holds the site of another ledger", out, remedy="Choose another place."))
    if earlier.size > database.size() or database.checkpoint(earlier.size).root.hex() != earlier.root:
        message = f"{out} shows entries that this copy of the ledger does not have"
        raise Refused("site-ahead", message, "Write the site from the copy that has them.")
    return set(earlier.files)


def _require_none(foreign: list[str], out: str) -> None:
    if foreign:
        message, remedy = (
            "is not from this ledger's site, and is never overwritten",
            "Move it, or choose another place.",
        )
        problems = [Problem(message, f"{out.rstrip('/')}/{path}", remedy=remedy) for path in foreign[:_PROBLEMS_SHOWN]]
        more = len(foreign) - len(problems)
        raise BadInput([*problems, Problem(f"and {more:,} more like these")] if more else problems)


def _require_distinct(benchmarks: list[str], out: str) -> None:
    """Refuse ids that would share a folder, and so their results, on most disks of macOS and Windows."""
    if sys.platform == "linux" or "://" in out:
        return
    seen: dict[str, str] = {}
    for benchmark in benchmarks:
        if (other := seen.setdefault(benchmark.lower().rstrip("."), benchmark)) != benchmark:
            remedy = "Write the site on Linux, or to an object store."
            raise BadInput(Problem(f"{other} and {benchmark} would share a folder", out, remedy=remedy))


def _put_all(destination: Destination, label: str, paths: Sequence[str], get: Callable[[str], Resource | None]) -> None:
    """Write many files. This thread reads the database, while others wait for the disk or the network."""
    with ThreadPoolExecutor(_WRITERS) as pool, progress(label, len(paths)) as advance:
        for start in range(0, len(paths), _BATCH):
            batch = ((path, get(path)) for path in paths[start : start + _BATCH])
            for write in [pool.submit(destination.put, path, resource) for path, resource in batch if resource]:
                write.result()
                advance(1)
