"""RFC 6962 Merkle trees, as plain functions.

A *node* `(level, n)` is the root of the complete subtree over leaves `[n << level, (n + 1) << level)`. Nodes never
change once they exist, so a store keeps each one once. Every root and proof is made of O(log n) of them.
"""

from collections.abc import Callable, Iterator, Sequence
from hashlib import sha256

HASH_BYTES = 32
EMPTY_ROOT = sha256(b"").digest()

ReadNode = Callable[[int, int], bytes]


def leaf_hash(entry: bytes) -> bytes:
    return sha256(b"\x00" + entry).digest()


def node_hash(left: bytes, right: bytes) -> bytes:
    return sha256(b"\x01" + left + right).digest()


class Frontier:
    """The right edge of a growing tree: the roots of its complete subtrees, largest first."""

    __slots__ = ("_peaks", "size")

    def __init__(self) -> None:
        self.size = 0
        self._peaks: list[bytes] = []

    @classmethod
    def read(cls, size: int, read_node: ReadNode) -> Frontier:
        frontier = cls()
        frontier.size = size
        frontier._peaks = [read_node(level, n) for level, n in _cover(0, size)]
        return frontier

    def copy(self) -> Frontier:
        twin = Frontier()
        twin.size, twin._peaks = self.size, self._peaks.copy()
        return twin

    def append(self, leaf: bytes) -> bytes:
        """Add a leaf hash. Returns the nodes that it completes, joined, from level 0 (itself) upward."""
        completed = top = leaf
        carry = self.size
        while carry & 1:
            top = node_hash(self._peaks.pop(), top)
            completed += top
            carry >>= 1
        self._peaks.append(top)
        self.size += 1
        return completed

    def root(self) -> bytes:
        return _fold(self._peaks)


def completing_leaf(level: int, n: int) -> int:
    """The index of the leaf whose `Frontier.append` returned node `(level, n)`."""
    return ((n + 1) << level) - 1


def root_at(size: int, read_node: ReadNode) -> bytes:
    return _range_root(0, size, read_node)


def inclusion_proof(index: int, size: int, read_node: ReadNode) -> list[bytes]:
    if not 0 <= index < size:
        raise ValueError(f"leaf {index} is not in a tree of {size}")
    proof = []
    start, end = 0, size
    while end - start > 1:
        middle = _split(start, end)
        if index < middle:
            proof.append(_range_root(middle, end, read_node))
            end = middle
        else:
            proof.append(_range_root(start, middle, read_node))
            start = middle
    return proof[::-1]


def consistency_proof(old_size: int, new_size: int, read_node: ReadNode) -> list[bytes]:
    if not 0 < old_size <= new_size:
        raise ValueError(f"a tree of {new_size} cannot extend one of {old_size}")
    proof = []
    start, end = 0, new_size
    while end != old_size:
        middle = _split(start, end)
        if old_size <= middle:
            proof.append(_range_root(middle, end, read_node))
            end = middle
        else:
            proof.append(_range_root(start, middle, read_node))
            start = middle
    if start:  # otherwise this subtree is the old tree, whose root the verifier has
        proof.append(_range_root(start, end, read_node))
    return proof[::-1]


def proves_inclusion(proof: Sequence[bytes], leaf: bytes, index: int, size: int, root: bytes) -> bool:
    """RFC 9162, 2.1.3.2. Take `size` and `root` from one signed checkpoint."""
    if not (0 <= index < size and _all_hashes(leaf, root, *proof)):
        return False
    roots = _climb(proof, leaf, index, size - 1)
    return roots is not None and roots[1] == root


def proves_consistency(proof: Sequence[bytes], old_size: int, old_root: bytes, new_size: int, new_root: bytes) -> bool:
    """RFC 9162, 2.1.4.2. The empty tree is outside the RFC, and is refused."""
    if not (0 < old_size <= new_size and _all_hashes(old_root, new_root, *proof)):
        return False
    if old_size == new_size:
        return not proof and old_root == new_root
    if not proof:
        return False
    if old_size & (old_size - 1) == 0:
        proof = [old_root, *proof]
    position, last = old_size - 1, new_size - 1
    while position & 1:
        position, last = position >> 1, last >> 1
    return _climb(proof[1:], proof[0], position, last) == (old_root, new_root)


def _climb(proof: Sequence[bytes], seed: bytes, position: int, last: int) -> tuple[bytes, bytes] | None:
    """The roots of the tree that ends at `seed` and of the whole tree, or None if the proof has the wrong length."""
    old = new = seed
    for sibling in proof:
        if last == 0:
            return None
        if position & 1 or position == last:
            old, new = node_hash(sibling, old), node_hash(sibling, new)
            while position and not position & 1:
                position, last = position >> 1, last >> 1
        else:
            new = node_hash(new, sibling)
        position, last = position >> 1, last >> 1
    return (old, new) if last == 0 else None


def _all_hashes(*values: bytes) -> bool:
    return all(len(value) == HASH_BYTES for value in values)


def _split(start: int, end: int) -> int:
    """Where the right child begins: the left takes the greatest power of two below the width."""
    return start + (1 << ((end - start - 1).bit_length() - 1))


def _cover(start: int, end: int) -> Iterator[tuple[int, int]]:
    """The nodes that tile a subtree's range, left to right. `start` is a multiple of the largest one's width."""
    while start < end:
        level = (end - start).bit_length() - 1
        yield level, start >> level
        start += 1 << level


def _range_root(start: int, end: int, read_node: ReadNode) -> bytes:
    return _fold([read_node(level, n) for level, n in _cover(start, end)])


def _fold(peaks: Sequence[bytes]) -> bytes:
    if not peaks:
        return EMPTY_ROOT
    root = peaks[-1]
    for peak in peaks[-2::-1]:
        root = node_hash(peak, root)
    return root
