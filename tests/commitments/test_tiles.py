from argparse import Namespace
from pathlib import Path

import pytest
from tlog_scales import cli as scales
from tlog_scales.backend import LocalBackend
from tlog_scales.reader import TilesReader

from evalledger.commitments import merkle, tiles
from evalledger.commitments.checkpoints import parse_checkpoint
from evalledger.commitments.receipts import Receipt, is_receipt, parse_receipt
from evalledger.commitments.tiles import Tile
from evalledger.schemas.errors import Malformed
from support.shared import shared
from support.trees import Tree

SIZE = 65536 + 300
SMALL = Tree(600)
RECEIPT = Receipt(2, merkle.inclusion_proof(2, 5, SMALL.read_node), SMALL.checkpoint(5), b"extra")


def files_of(tree, size):
    return {
        tile.path: tiles.encode_bundle(tree.entries[index] for index in tile.span)
        if tile.level is None
        else tiles.hash_tile(tile, tree.read_node)
        for tile in tiles.tiles_of(size)
    }


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    tree, folder = Tree(SIZE), tmp_path_factory.mktemp("log")
    for name, data in (files_of(tree, SIZE) | {"checkpoint": tree.checkpoint(SIZE)}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return tree, folder


@pytest.mark.parametrize(
    ("tile", "path"),
    [
        (Tile(0, 5), "tile/0/005"),
        (Tile(1, 1000, 1), "tile/1/x001/000.p/1"),
        (Tile(None, 1234067, 255), "tile/entries/x001/x234/067.p/255"),
    ],
)
def test_paths(tile, path):
    assert (tile.path, tiles.parse_tile_path(path)) == (path, tile)


@pytest.mark.parametrize(
    "path",
    ["0/5", "00/005", "64/000", "0/x000/005", "0/001/000", "0/000.p/0", "0/000.p/256", "0/000.p/257", "0/000.p/01"],
)
def test_other_spellings_of_a_path(path):
    with pytest.raises(Malformed):
        tiles.parse_tile_path(f"tile/{path}")


def test_which_tiles_a_size_has():
    assert [tile.path for tile in tiles.tiles_of(256)] == ["tile/entries/000", "tile/0/000", "tile/1/000.p/1"]
    sizes = (0, 1, 255, 256, 257, 512, 65535, 65536, 70000)
    for old, new in ((old, new) for old in sizes for new in sizes if old <= new):
        added = set(tiles.tiles_of(new, old))
        assert added == set(tiles.tiles_of(new)) - set(tiles.tiles_of(old))
        assert all(tile.exists_at(new) and not tile.exists_at(old) for tile in added)


def test_tesseras_log_is_read_and_written_byte_for_byte():
    folder = shared("vectors/tessera/log")

    def fetch(path):
        return (folder / path).read_bytes()

    for size in range(16):
        read_node, entries = tiles.tile_reader(size, fetch), list(tiles.fetch_entries(size, fetch))
        assert merkle.root_at(size, read_node) == parse_checkpoint(fetch(f"checkpoint.{size}")).claimed.root
        assert list(map(merkle.leaf_hash, entries)) == [read_node(0, index) for index in range(size)]
        for tile in tiles.tiles_of(size):
            ours = tiles.encode_bundle(entries) if tile.level is None else tiles.hash_tile(tile, read_node)
            assert ours == fetch(tile.path)


@pytest.mark.parametrize("index", [0, 255, 256, 65535, 65536, SIZE - 1])
def test_tlog_scales_reads_our_tiles_and_makes_the_same_receipt(large, capsys, index):
    tree, folder = large
    reader = TilesReader(LocalBackend(folder))
    assert reader.get_checkpoint().root_hash == reader.calculate_root_hash()
    assert reader.get_entry(index) == tree.entries[index]
    scales.cmd_gen_proof(Namespace(location=str(folder), leaf_index=index))
    theirs = capsys.readouterr().out.encode()
    proof = merkle.inclusion_proof(index, SIZE, tiles.tile_reader(SIZE, lambda path: Path(folder, path).read_bytes()))
    ours = Receipt(index, proof, tree.checkpoint(SIZE))
    assert (ours.encode(), parse_receipt(theirs)) == (theirs, ours)


def test_a_reader_falls_back_on_the_full_tile_and_fetches_each_once():
    files, asked = files_of(SMALL, 600) | {"tile/1/000.p/1": SMALL.read_node(8, 0)}, []
    read_node = tiles.tile_reader(300, lambda path: asked.append(path) or files.get(path))
    assert merkle.root_at(300, read_node) == merkle.root_at(300, read_node) == SMALL.root(300)
    assert asked == ["tile/1/000.p/1", "tile/0/001.p/44", "tile/0/001"]
    assert list(tiles.fetch_entries(300, files.get, 250)) == SMALL.entries[250:300]
    with pytest.raises(ValueError, match="not in a tree"):
        read_node(0, 300)


@pytest.mark.parametrize("data", [None, b"", b"\x00\x05abc", bytes(33)])
def test_missing_and_misshapen_files(data):
    with pytest.raises(Malformed):
        tiles.tile_reader(1, lambda _: data)(0, 0)
    with pytest.raises(Malformed):
        list(tiles.fetch_entries(1, lambda _: data))


def test_the_longest_entry():
    entries = [bytes(65535), b""]
    assert tiles.decode_bundle(tiles.encode_bundle(entries), 2) == entries
    with pytest.raises(Malformed):
        tiles.encode_bundle([bytes(65536)])


def test_receipts_round_trip():
    for receipt in (RECEIPT, RECEIPT._replace(extra=b""), Receipt(0, [], SMALL.checkpoint(1))):
        assert parse_receipt(receipt.encode()) == receipt
        assert is_receipt(receipt.encode())
    assert not is_receipt(RECEIPT.checkpoint)


@pytest.mark.parametrize(
    "data",
    [
        RECEIPT.encode().replace(b"@v1", b"@v10"),
        RECEIPT.encode().replace(b"index 2\n", b""),
        RECEIPT.encode().replace(b"index 2", b"index 02"),
        RECEIPT._replace(proof=[bytes(31)]).encode(),
        RECEIPT._replace(proof=[bytes(32)] * 64).encode(),
        RECEIPT._replace(checkpoint=b"").encode(),
    ],
    ids=range(6),
)
def test_malformed_receipts(data):
    with pytest.raises(Malformed):
        parse_receipt(data)
