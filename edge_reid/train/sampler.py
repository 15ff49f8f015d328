"""P x K batches: P identities with K images each or, of two modalities, K in each."""

import numpy as np

from edge_reid.arrays import Array


class IdentitySampler:
    """Draws row numbers. It holds no state, so a batch depends only on the generator it is given.

    With fewer than P identities the batch shrinks; one with fewer than K images repeats some.

    Args:
        labels: Class numbers from 0.
        infrared: The rows' modalities. Someone seen in only one gets 2K images of it.
        apart: Which classes surely differ, unless all do. They are then drawn in such pairs.
    """

    def __init__(
        self,
        labels: Array,
        identities: int,
        images: int,
        infrared: Array | None = None,
        apart: Array | None = None,
    ) -> None:
        order = np.argsort(labels, kind="stable")
        people = np.split(order, np.unique(labels[order], return_index=True)[1][1:])
        self._groups = [[rows] for rows in people]
        if infrared is not None and infrared.any():
            self._groups = [
                [
                    part if len(part) else rows
                    for part in (rows[~infrared[rows]], rows[infrared[rows]])
                ]
                for rows in people
            ]
        self._identities, self._images, self._apart = min(identities, len(people)), images, apart
        # Between even chances for every identity and even chances for every image.
        chances = np.sqrt([len(rows) for rows in people])
        self._chances = chances / chances.sum()

    def draw(self, random: np.random.Generator) -> Array:
        chosen = random.choice(len(self._groups), self._identities, replace=False, p=self._chances)
        if self._apart is not None:
            for place in range(1, len(chosen), 2):
                if len(
                    free := np.setdiff1d(np.flatnonzero(self._apart[chosen[place - 1]]), chosen)
                ):
                    chosen[place] = random.choice(free)
        groups = (rows for index in chosen for rows in self._groups[index])
        return np.concatenate(
            [np.resize(random.permutation(rows), self._images) for rows in groups]
        )
