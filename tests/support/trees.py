"""A Merkle log in memory, with a key to sign its checkpoints."""

from evalledger.commitments import merkle
from evalledger.commitments.checkpoints import Checkpoint
from evalledger.commitments.notes import sign_note
from evalledger.commitments.signing_keys import SigningKey


class Tree:
    """Two trees with one key and different `flavour`s are a fork."""

    def __init__(self, size, key=None, flavour=b"entry"):
        self.key = key or SigningKey.generate("log.example/test")
        self.entries = [b"%b %d" % (flavour, index) for index in range(size)]
        self.frontier = merkle.Frontier()
        self._completed = [self.frontier.append(merkle.leaf_hash(entry)) for entry in self.entries]

    def read_node(self, level, n):
        return self._completed[merkle.completing_leaf(level, n)][level * 32 : level * 32 + 32]

    def root(self, size):
        return merkle.root_at(size, self.read_node)

    def checkpoint(self, size):
        return sign_note(Checkpoint(self.key.verifier.name, size, self.root(size)).text(), [self.key]).encode()

    def consistency(self, old_size, size):
        return merkle.consistency_proof(old_size, size, self.read_node) if old_size else []
