"""The percentile bootstrap of a table, over items or groups."""

import threading
from collections.abc import Callable, Iterator

import numpy as np

from evalledger.verify.common.parallel import threaded
from evalledger.verify.stats.blocks import Blocks
from evalledger.verify.stats.draws import BLOCK, generator
from evalledger.verify.stats.numeric import Floats, Integers, row_blocks
from evalledger.verify.stats.resamples import Resamples, Weights

_KEPT_WEIGHTS = 1 << 26
_BEYOND_CACHE = 1 << 23


class Drawn(Resamples):
    """The draws for one set of rows. If they are small enough they are made once, for all submissions."""

    def __init__(self, seed: str, samples: int, blocks: Blocks) -> None:
        super().__init__(samples, blocks.rows, blocks.groups, blocks.units)
        self.seed, self.method = seed, "items" if blocks.groups is None else "groups"
        self._kept: Weights | None = None
        self._keeping = threading.Lock()

    def map(self, statistic: Callable[[Weights], Floats], *, width: int, batch: int | None = None) -> Floats:
        width = max(width, self.units)
        batch, size = batch or max(1, BLOCK // width), width * self.samples
        if self.units * self.samples > _KEPT_WEIGHTS:
            return np.concatenate(threaded(lambda drawn: statistic(_count(drawn)), self._draws(batch), size=size))
        kept = self._all_weights()
        batches = (kept[start : start + batch] for start in range(0, self.samples, batch))
        return np.concatenate(threaded(statistic, batches, size=size))

    def _draws(self, batch: int) -> Iterator[Integers]:
        source = generator(self.seed)
        for start in range(0, self.samples, batch):
            yield source.integers(0, self.units, (min(batch, self.samples - start), self.units), dtype=np.int32)

    def _all_weights(self) -> Weights:
        with self._keeping:
            if self._kept is None:
                draws = self._draws(max(1, BLOCK // self.units))
                self._kept = np.concatenate(threaded(_count, draws, size=self.units * self.samples))
            return self._kept


def _count(drawn: Integers) -> Weights:
    rows, units = drawn.shape
    drawn += np.arange(0, rows * units, units, dtype=np.int32)[:, None]
    weights, flat = np.zeros(drawn.size, dtype=np.uint8), drawn.ravel()
    if units > _BEYOND_CACHE:
        flat.sort()  # cheaper than a cache miss for each draw
    for block in row_blocks(len(flat), 1):
        np.add.at(weights, flat[block], np.uint8(1))
    return weights.reshape(rows, units)
