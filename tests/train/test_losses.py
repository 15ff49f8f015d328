import itertools
import statistics
from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from edge_reid.train.cpu import speed_up_depthwise
from edge_reid.train.losses import (
    ClassAwareAttention,
    ContrastiveLoss,
    HeteroCenterLoss,
    QuadrupletLoss,
    RelationAwareLoss,
    SoftMiningLoss,
    TripletLoss,
    TripletRatioLoss,
)
from edge_reid.train.losses.pairs import softmax_loss
from edge_reid.train.sampler import IdentitySampler

LABELS = torch.arange(9) // 3
PAIR_LOSSES = [
    RelationAwareLoss,
    SoftMiningLoss,
    ContrastiveLoss,
    TripletLoss,
    TripletRatioLoss,
    QuadrupletLoss,
]


def random_batch(seed):
    """Few dimensions, so that every margin is crossed by some pairs."""
    return torch.tensor(np.random.default_rng(seed).normal(size=(9, 4)), requires_grad=True)


def distance(embeddings, i, j):
    return torch.dist(embeddings[i] / embeddings[i].norm(), embeddings[j] / embeddings[j].norm())


def pairs(same, apart=None):
    return [
        (i, j)
        for i, j in itertools.permutations(range(9), 2)
        if (i // 3 == j // 3) == same and (same or apart is None or apart[i, j])
    ]


def slow_relation_aware(embeddings, apart, alpha=0.5, beta=1, micro_weight=1, macro_weight=1):
    positive, negative = (
        [distance(embeddings, *pair) ** 2 / 2 for pair in pairs(same, apart)]
        for same in (True, False)
    )
    loss = macro_weight * max(
        0, sum(positive) / len(positive) - sum(negative) / len(negative) + alpha
    )
    for distances, sign in ((positive, 1), (negative, -1)):
        plain = [each.item() for each in distances]
        bound = statistics.mean(plain) + sign * beta * statistics.pstdev(plain)
        excess = [sign * (d - bound) for d in distances if sign * (d - bound) > 0]
        loss = loss + micro_weight * sum(excess) / max(len(excess), 1)
    return loss


def slow_soft_mining(embeddings, apart, attention=(1,) * 9, mined=True):
    loss = 0
    for same in (True, False):
        total = weights = 0
        for i, j in pairs(same, apart):
            d = distance(embeddings, i, j)
            error = d if same else (1.2 - d).relu()
            score = np.exp(-(d.item() ** 2) / 0.8**2) if same else error.item()
            weight = (score if mined else 1) * min(attention[i], attention[j])
            total, weights = total + weight * error**2, weights + weight
        loss = loss + 0.5 * total / (2 * weights or 1)
    return loss


def slow_contrastive(embeddings, apart):
    pull = [distance(embeddings, *pair) for pair in pairs(True)]
    push = [1 - d for pair in pairs(False, apart) if (d := distance(embeddings, *pair)) < 1]
    return sum(pull) / len(pull) + sum(push) / max(len(push), 1)


def batch_hard(term):
    def slow(embeddings, apart):
        terms = []
        for anchor in range(9):
            own, rivals = (
                [distance(embeddings, i, j) for i, j in pairs(same, apart) if i == anchor]
                for same in (True, False)
            )
            others = [
                distance(embeddings, i, j)
                for i, j in pairs(False, apart)
                if anchor // 3 not in (i // 3, j // 3)
            ]
            terms.append(term(max(own), min(rivals), min(others, default=torch.inf)))
        return sum(terms) / 9

    return slow


SLOW = [
    (RelationAwareLoss(), slow_relation_aware),
    (
        RelationAwareLoss(0.9, 0.5, 2, 0),
        partial(slow_relation_aware, alpha=0.9, beta=0.5, micro_weight=2, macro_weight=0),
    ),
    (RelationAwareLoss(2, micro_weight=0), partial(slow_relation_aware, alpha=2, micro_weight=0)),
    (SoftMiningLoss(), slow_soft_mining),
    (SoftMiningLoss(pairs="all"), partial(slow_soft_mining, mined=False)),
    (ContrastiveLoss(), slow_contrastive),
    (TripletLoss(), batch_hard(lambda p, n, _: (p - n + 0.3).relu())),
    (TripletRatioLoss(), batch_hard(lambda p, n, _: (p / (n + 1e-3) - 0.4).relu())),
    (
        QuadrupletLoss(),
        batch_hard(lambda p, n, far: (p - n + 0.3).relu() + (p - far + 0.15).relu()),
    ),
]


def assert_same(ours, slow, embeddings):
    assert ours.item() == pytest.approx(slow.item())
    torch.testing.assert_close(*(torch.autograd.grad(loss, embeddings)[0] for loss in (ours, slow)))


@pytest.mark.parametrize(("loss", "slow"), SLOW)
@settings(max_examples=6)
@given(seed=st.integers(0, 1000), masked=st.booleans())
def test_a_loss_and_its_gradient_agree_with_a_plain_loop(loss, slow, seed, masked):
    embeddings = random_batch(seed)
    apart = (LABELS[:, None] - LABELS).abs() == 1 if masked else None  # 0 and 2 never met
    assert_same(loss(embeddings, LABELS, apart), slow(embeddings, apart), embeddings)


@pytest.mark.parametrize(
    "loss",
    [
        *(
            RelationAwareLoss(2, micro_weight=0),
            SoftMiningLoss(pairs="all"),
            SoftMiningLoss(pairs="fixed"),
        ),
        *(ContrastiveLoss(), TripletLoss(), TripletRatioLoss(), QuadrupletLoss()),
        partial(HeteroCenterLoss(), infrared=torch.arange(9) % 2 == 0),
    ],
)
def test_gradients_match_finite_differences(loss):
    """Mining weights and RA's bounds are held fixed on purpose, so the loops check those."""
    assert torch.autograd.gradcheck(lambda embeddings: loss(embeddings, LABELS), random_batch(0))


def test_attention_is_the_own_class_s_probability_and_weighs_pairs():
    embeddings, caa = random_batch(1), ClassAwareAttention(4, 3).double()
    attention, loss = caa(embeddings, LABELS)
    logits = torch.cosine_similarity(embeddings[:, None], caa.context, dim=2) / 0.18
    torch.testing.assert_close(attention, logits.softmax(1)[range(9), LABELS])
    assert torch.autograd.grad(loss, [embeddings, caa.context], allow_unused=True)[0] is None
    ours = SoftMiningLoss()(embeddings, LABELS, attention=attention)
    assert_same(ours, slow_soft_mining(embeddings, None, attention.tolist()), embeddings)


def test_fixed_pairs_are_each_image_s_next_of_each_kind():
    embeddings = random_batch(2)
    pull = sum(distance(embeddings, i, i // 3 * 3 + (i + 1) % 3) ** 2 for i in range(9))
    push = sum((1.2 - distance(embeddings, i, (i // 3 + 1) * 3 % 9)).relu() ** 2 for i in range(9))
    assert_same(SoftMiningLoss(pairs="fixed")(embeddings, LABELS), (pull + push) / 36, embeddings)


def test_hetero_center_agrees_with_a_plain_loop_and_skips_those_seen_in_one_modality():
    embeddings, infrared = random_batch(3), torch.tensor([0, 1, 1, 0, 0, 1, 0, 0, 0]).bool()
    slow = 0
    for stripe, person in itertools.product(embeddings.view(9, 2, 2).unbind(1), (0, 1)):
        vectors, own = stripe / stripe.norm(dim=1, keepdim=True), person == LABELS
        slow += (vectors[own & infrared].mean(0) - vectors[own & ~infrared].mean(0)).square().sum()
    assert_same(HeteroCenterLoss()(embeddings.view(9, 2, 2), LABELS, infrared), slow, embeddings)


def test_the_softmax_leaves_out_classes_that_may_be_the_same_person():
    logits, rivals = random_batch(4), torch.tensor([False, True, True, False]).expand(9, 4)
    labels = torch.zeros(9, dtype=torch.long)
    wanted = torch.nn.functional.cross_entropy(logits[:, :3], labels, label_smoothing=0.1)
    assert_same(softmax_loss(logits, labels, rivals, 0.1).mean(), wanted, logits)


@pytest.mark.parametrize("kind", [*PAIR_LOSSES, HeteroCenterLoss])
@pytest.mark.parametrize("half", [torch.float16, torch.bfloat16])
def test_half_precision_changes_only_the_input(kind, half):
    extra = [torch.arange(9) % 2 == 0] if kind is HeteroCenterLoss else []
    embeddings = (100 * random_batch(5)).detach().to(half).requires_grad_()
    with torch.autocast("cpu", half):
        loss = kind()(embeddings, LABELS, *extra)
    assert loss.item() == pytest.approx(kind()(embeddings.float(), LABELS, *extra).item())
    assert torch.autograd.grad(loss, embeddings)[0].isfinite().all()


@pytest.mark.parametrize("kind", PAIR_LOSSES)
@pytest.mark.parametrize("labels", [[0, 1, 2, 3], [0, 0, 0, 0], [0, 0, 1, 1]])
def test_a_missing_kind_of_pair_or_equal_images_give_finite_gradients(kind, labels):
    embeddings = torch.ones(4, 8, requires_grad=True)
    (loss := kind()(embeddings, torch.tensor(labels))).backward()
    assert loss.isfinite() and embeddings.grad.isfinite().all()
    if len(set(labels)) != 2 and kind not in (SoftMiningLoss, ContrastiveLoss):
        assert loss == 0


def test_the_sampler_draws_as_many_in_each_modality():
    labels, infrared = np.arange(60) // 10, np.arange(60) % 10 < 2
    rows = IdentitySampler(labels, 4, 3, infrared).draw(np.random.default_rng(0))
    assert (labels[rows].reshape(4, 6).std(1) == 0).all()
    assert (infrared[rows].reshape(4, 6) == [0, 0, 0, 1, 1, 1]).all()


def test_the_sampler_draws_tracks_with_others_that_they_met():
    apart = np.arange(100)[:, None] == np.arange(100) ^ 1
    rows = IdentitySampler(np.arange(100), 6, 1, apart=apart).draw(np.random.default_rng(0))
    assert apart[rows[::2], rows[1::2]].all()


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
