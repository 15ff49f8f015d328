"""Metric-learning losses, as plain modules for any training loop.

Each takes `(embeddings, labels)`. Those over pairs also take `apart`, an (N, N) mask of the pairs
that are surely different; without it, all pairs with different labels are. A term whose pairs
the batch lacks is zero.
"""

from edge_reid.train.losses.baselines import (
    ContrastiveLoss,
    QuadrupletLoss,
    TripletLoss,
    TripletRatioLoss,
)
from edge_reid.train.losses.hetero_center import HeteroCenterLoss
from edge_reid.train.losses.relation_aware import RelationAwareLoss
from edge_reid.train.losses.soft_mining import ClassAwareAttention, SoftMiningLoss

__all__ = [
    "ClassAwareAttention",
    "ContrastiveLoss",
    "HeteroCenterLoss",
    "QuadrupletLoss",
    "RelationAwareLoss",
    "SoftMiningLoss",
    "TripletLoss",
    "TripletRatioLoss",
]
