import json
from base64 import b64decode

import pymerkle
import pytest

from evalledger.commitments import merkle
from support.shared import shared
from support.trees import Tree

SIZE = 40
TREE = Tree(SIZE)


def cases(kind):
    found = {path: json.loads(path.read_bytes()) for path in shared(f"vectors/merkle/{kind}").rglob("*.json")}
    assert len(found) == 98
    return [(path, case, [b64decode(one) for one in case["proof"] or ()]) for path, case in found.items()]


def spoiled(proof):
    for position, value in enumerate(proof):
        yield [*proof[:position], bytes([value[0] ^ 1]) + value[1:], *proof[position + 1 :]]
        yield [*proof[:position], *proof[position + 1 :]]
    yield [*proof, bytes(32)]
    yield [bytes(32), *proof]


def test_inclusion_vectors():
    for path, case, proof in cases("inclusion"):
        leaf, root = b64decode(case["leafHash"] or ""), b64decode(case["root"] or "")
        assert merkle.proves_inclusion(proof, leaf, case["leafIdx"], case["treeSize"], root) != case["wantErr"], path


def test_consistency_vectors():
    for path, case, proof in cases("consistency"):
        old, new = b64decode(case["root1"] or ""), b64decode(case["root2"] or "")
        # One valid case has 12-byte placeholders for roots, which are refused here.
        valid = not case["wantErr"] and path.stem != "sizes-are-equal-one-and-proof-is-empty"
        assert merkle.proves_consistency(proof, case["size1"], old, case["size2"], new) == valid, path


def test_roots_match_pymerkle():
    tree, theirs = Tree(300), pymerkle.InmemoryTree(algorithm="sha256")
    assert tree.root(0) == theirs.get_root()
    for size, entry in enumerate(tree.entries, 1):
        theirs.append_entry(entry)
        assert tree.root(size) == theirs.get_root()
    assert tree.frontier.root() == theirs.get_root()


def test_a_frontier_resumes_from_stored_nodes_and_its_copy_is_its_own():
    for size in range(SIZE):
        frontier = merkle.Frontier.read(size, TREE.read_node)
        twin = frontier.copy()
        twin.append(merkle.leaf_hash(TREE.entries[size]))
        assert (frontier.root(), twin.root()) == (TREE.root(size), TREE.root(size + 1))


def test_every_inclusion_proof_holds_and_no_spoiled_one():
    for size in range(1, SIZE + 1):
        root = TREE.root(size)
        for index in range(size):
            leaf, proof = merkle.leaf_hash(TREE.entries[index]), merkle.inclusion_proof(index, size, TREE.read_node)
            assert [i for i in range(-1, size + 1) if merkle.proves_inclusion(proof, leaf, i, size, root)] == [index]
            assert not any(merkle.proves_inclusion(bad, leaf, index, size, root) for bad in spoiled(proof))


def test_every_consistency_proof_holds_and_no_spoiled_one():
    fork = Tree(SIZE, flavour=b"fork")
    for size in range(1, SIZE + 1):
        for old in range(1, size + 1):
            proof, claim = TREE.consistency(old, size), (old, TREE.root(old), size, TREE.root(size))
            assert merkle.proves_consistency(proof, *claim)
            assert not any(merkle.proves_consistency(bad, *claim) for bad in spoiled(proof))
            assert not merkle.proves_consistency(proof, old, fork.root(old), size, TREE.root(size))
            assert not merkle.proves_consistency(proof, old, TREE.root(old), size, fork.root(size))


def test_no_proof_is_made_outside_the_tree():
    with pytest.raises(ValueError, match="not in a tree"):
        merkle.inclusion_proof(3, 3, TREE.read_node)
    with pytest.raises(ValueError, match="cannot extend"):
        merkle.consistency_proof(0, 3, TREE.read_node)
