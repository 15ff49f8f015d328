import itertools
import statistics

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from edge_reid.train.cpu import speed_up_depthwise
from edge_reid.train.losses import RelationAwareLoss
from edge_reid.train.sampler import IdentitySampler


def slow_relation_aware(embeddings, labels, alpha, beta, weight):
    positive, negative = [], []
    for i, j in itertools.combinations(range(len(labels)), 2):
        distance = 1 - torch.cosine_similarity(embeddings[i], embeddings[j], 0)
        (positive if labels[i] == labels[j] else negative).append(distance)
    loss = max(0, sum(positive) / len(positive) - sum(negative) / len(negative) + alpha)
    for distances, sign in ((positive, 1), (negative, -1)):
        plain = [distance.item() for distance in distances]
        bound = statistics.mean(plain) + sign * beta * statistics.pstdev(plain)
        excess = [sign * (d - bound) for d in distances if sign * (d - bound) > 0]
        loss = loss + weight * sum(excess) / max(len(excess), 1)
    return loss


@given(st.integers(0, 1000), st.sampled_from([0.5, 1.0]), st.sampled_from([0.0, 2.0]))
def test_ra_loss_and_its_gradient_agree_with_a_plain_loop(seed, beta, weight):
    embeddings = torch.tensor(np.random.default_rng(seed).normal(size=(9, 16)), requires_grad=True)
    labels = torch.arange(9) // 3
    ours = RelationAwareLoss(0.9, beta, weight)(embeddings, labels)
    slow = slow_relation_aware(embeddings, labels, 0.9, beta, weight)
    assert ours.item() == pytest.approx(slow.item())
    torch.testing.assert_close(*(torch.autograd.grad(loss, embeddings)[0] for loss in (ours, slow)))


@pytest.mark.parametrize("labels", [[0, 1, 2, 3], [0, 0, 0, 0]])
def test_ra_loss_is_zero_without_both_kinds_of_pair(labels):
    embeddings = torch.randn(4, 8, dtype=torch.bfloat16, requires_grad=True)
    RelationAwareLoss()(embeddings, torch.tensor(labels)).backward()
    assert not embeddings.grad.any()


def test_the_sampler_shrinks_the_batch_and_repeats_rare_images():
    labels = np.array([0, 1, 1, 2, 2, 2, 2, 2])
    sampler = IdentitySampler(labels, identities=16, images=4)
    rows = sampler.draw(np.random.default_rng(0))
    assert np.bincount(labels[rows]).tolist() == [4, 4, 4]
    assert len({*rows[labels[rows] == 2]}) == 4
    assert (rows == sampler.draw(np.random.default_rng(0))).all()


@pytest.mark.parametrize(("size", "stride"), [(3, 2), (5, 1), (5, 2)])
@pytest.mark.parametrize("shape", [(8, 6), (7, 5)])
def test_the_fast_depthwise_backward_is_exact(size, stride, shape):
    layer = torch.nn.Conv2d(4, 4, size, stride, size // 2, groups=4, bias=False).double()
    inputs = torch.randn(2, 4, *shape, dtype=torch.double, requires_grad=True)
    wanted = torch.autograd.grad(layer(inputs).square().sum(), (inputs, layer.weight))
    speed_up_depthwise(layer)
    assert type(layer) is not torch.nn.Conv2d
    torch.testing.assert_close(
        torch.autograd.grad(layer(inputs).square().sum(), (inputs, layer.weight)), wanted
    )
