"""P x K batches: P identities with K images each."""

import numpy as np

from edge_reid.arrays import Array


class IdentitySampler:
    """Draws row numbers. It holds no state, so a batch depends only on the generator it is given.

    With fewer than P identities the batch shrinks; one with fewer than K images repeats some.
    """

    def __init__(self, labels: Array, identities: int, images: int) -> None:
        order = np.argsort(labels, kind="stable")
        self._rows = np.split(order, np.unique(labels[order], return_index=True)[1][1:])
        self._identities, self._images = min(identities, len(self._rows)), images
        # Between even chances for every identity and even chances for every image.
        chances = np.sqrt([len(rows) for rows in self._rows])
        self._chances = chances / chances.sum()

    def draw(self, random: np.random.Generator) -> Array:
        chosen = random.choice(len(self._rows), self._identities, replace=False, p=self._chances)
        return np.concatenate(
            [np.resize(random.permutation(self._rows[index]), self._images) for index in chosen]
        )
