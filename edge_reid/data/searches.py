"""What a test protocol asks: which crops search which, and by what rules."""

from dataclasses import dataclass
from typing import Literal

from edge_reid.data.identities import LabelledCrops


@dataclass(frozen=True)
class Search:
    """One trial. By its rules, these are left out of a query's ranking:

    market: its own person on its own camera, unless nobody is seen by two cameras.
    sysu: everything from its own camera; and for rank-k, each person counts once.
    recall: only itself.
    """

    queries: LabelledCrops
    gallery: LabelledCrops
    rules: Literal["market", "sysu", "recall"] = "market"

    @property
    def across_cameras(self) -> bool:
        """Whether a match from the query's own camera is too easy to count."""
        both = LabelledCrops.join([self.queries, self.gallery])
        views = set(zip(both.labels.tolist(), both.cameras.tolist(), strict=True))
        return self.rules != "recall" and len(views) > len({label for label, _ in views})


Protocols = dict[str, list[Search]]  # by name; a protocol's score is the mean of its trials


def searches_within(crops: LabelledCrops) -> Protocols:
    """For crops that name no queries: across the modalities if there are two, else every fifth."""
    colour, infrared = crops[~crops.infrared], crops[crops.infrared]
    if len(colour) and len(infrared):
        return {
            "infrared-to-colour": [Search(infrared, colour)],
            "colour-to-infrared": [Search(colour, infrared)],
        }
    return {"": [Search(crops[crops.is_query], crops[~crops.is_query])]}
