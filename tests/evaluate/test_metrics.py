from dataclasses import replace
from statistics import NormalDist

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenery import write_image

from edge_reid.arrays import unit
from edge_reid.data.identities import LabelledCrops
from edge_reid.data.mot import Rows
from edge_reid.data.scenes import Scene
from edge_reid.data.searches import Search
from edge_reid.evaluate.detection import evaluate_detection
from edge_reid.evaluate.open_set import Trials
from edge_reid.evaluate.reranking import reranked
from edge_reid.evaluate.retrieval import score_search, score_within
from edge_reid.evaluate.tracking import score_tracking
from edge_reid.runtime.detector import Detections
from edge_reid.runtime.threshold import Strangers


def noisy_people(random, people, shots, noise, cameras=2):
    labels = np.repeat(np.arange(people), shots)
    vectors = random.normal(size=(people, 64))[labels] + noise * random.normal(
        size=(len(labels), 64)
    )
    rows = np.arange(len(labels))
    return LabelledCrops(rows, labels, rows % cameras, rows < 0), unit(vectors)


@given(st.integers(0, 1000), st.sampled_from([1, 2, 3]))
def test_retrieval_agrees_with_a_plain_loop(seed, cameras):
    crops, vectors = noisy_people(np.random.default_rng(seed), 8, 6, 2.5, cameras)
    asks, precisions, firsts = crops.is_query, [], []
    for query in np.flatnonzero(asks):
        ranked = [
            crops.labels[row] == crops.labels[query]
            for row in np.argsort(-vectors @ vectors[query])
            if not asks[row]
            and (
                cameras == 1
                or (crops.labels[row], crops.cameras[row])
                != (crops.labels[query], crops.cameras[query])
            )
        ]
        places = np.flatnonzero(ranked) + 1
        precisions.append(np.mean(np.arange(1, len(places) + 1) / places))
        firsts.append(ranked[0])
    scores = score_within(crops, vectors)
    assert (scores["mAP"], scores["rank1"]) == pytest.approx(
        (100 * np.mean(precisions), 100 * np.mean(firsts))
    )


def test_a_collapsed_model_gets_no_credit_for_ties():
    crops, vectors = noisy_people(np.random.default_rng(0), 8, 6, 1)
    assert score_within(crops, np.ones_like(vectors))["rank1"] == 0


@given(st.integers(0, 1000))
def test_recall_at_k_agrees_with_a_plain_loop(seed):
    crops, vectors = noisy_people(np.random.default_rng(seed), 8, 5, 3)
    scores = score_search(Search(crops, crops, "recall"), vectors @ vectors.T)
    neighbours = crops.labels[np.argsort(-vectors @ vectors.T)[:, 1:]]
    for k in (1, 2, 4, 8):
        found = (neighbours[:, :k] == crops.labels[:, None]).any(1)
        assert scores[f"recall@{k}"] == pytest.approx(100 * found.mean())


def test_sysu_s_rules_skip_the_room_and_count_each_person_once():
    def crops(labels, cameras):
        return LabelledCrops.from_rows(zip(labels, labels, cameras, [False] * 99, strict=False), "")

    gallery = crops("bcdefgggggga", [2, 2, 2, 2, 2, 1, 1, 1, 1, 1, 1, 1])
    scores = score_search(Search(crops("a", [2]), gallery, "sysu"), [-np.arange(12.0)])
    assert (scores["rank1"], scores["rank5"], scores["mAP"]) == pytest.approx((0, 100, 100 / 7))


def test_tracks_that_never_met_are_not_wrong_matches():
    crops, vectors = noisy_people(np.random.default_rng(0), 2, 10, 0.1, cameras=1)
    tracks = replace(crops, labels=np.repeat(list("abcd"), 5))  # a is b, and c is d
    met = {"a": {"c"}, "b": {"d"}, "c": {"a"}, "d": {"b"}}
    assert score_within(tracks, vectors)["mAP"] < 90
    assert score_within(replace(tracks, seen_with=met), vectors)["mAP"] == 100
    assert Trials.make(replace(tracks, seen_with=met), vectors).similarities()[1].max() < 0.5


def dense_reranking(vectors, queries):
    """From the paper's definitions, with whole matrices."""
    distance = 1 - vectors @ vectors.T
    distance /= distance.max(1, keepdims=True)
    order, weights = distance.argsort(1), np.zeros_like(distance)

    def mutual(crop, k):
        return {other for other in order[crop, : k + 1] if crop in order[other, : k + 1]}

    for crop in range(len(vectors)):
        own = mutual(crop, 20)
        theirs = [mutual(other, 10) for other in own]
        members = list(own.union(*(each for each in theirs if len(each & own) > len(each) * 2 / 3)))
        weights[crop, members] = np.exp(-distance[crop, members])
    weights = (weights / weights.sum(1, keepdims=True))[order[:, :6]].mean(1)
    pairs = weights[:queries, None], weights[queries:]
    jaccard = 1 - np.minimum(*pairs).sum(2) / np.maximum(*pairs).sum(2)
    return 0.7 * jaccard + 0.3 * distance[:queries, queries:]


@pytest.mark.parametrize("people", [1, 6, 30])
def test_sparse_reranking_agrees_with_dense(people):
    vectors = noisy_people(np.random.default_rng(people), people, 10, 1.5)[1]
    ours = np.array(list(reranked(vectors[:4], vectors[4:])))
    assert 1 - ours == pytest.approx(dense_reranking(vectors, 4), abs=1e-5)


def test_average_precision_of_a_worked_example(tmp_path):
    path = write_image(tmp_path / "a.png", np.zeros((100, 400, 3), np.uint8))
    one, two, crowd, nobody = (np.array([x, 0, x + 40, 90], np.float32) for x in (0, 100, 200, 300))
    scene = Scene(path, np.array([one, two, crowd]), np.array([False, False, True]))
    found = Detections(
        np.array([one, crowd, nobody, one, two]), np.array([0.9, 0.8, 0.7, 0.6, 0.5])
    )
    assert evaluate_detection(lambda image: found, [scene]) == {"AP": 75, "recall": 100}


def walker(frame, person=1, kind=1):
    return [frame, person, 10 * frame + 500 * person, 0, 40, 100, 1, kind, 1]


def test_an_id_switch_half_way_halves_association():
    truths = [Rows(np.array([walker(frame)], float)) for frame in range(10)]
    scores = score_tracking(
        (rows, np.array([2**52 + frame // 5]), rows.boxes) for frame, rows in enumerate(truths)
    )
    assert scores == pytest.approx({"HOTA": 100 * 0.5**0.5, "DetA": 100, "AssA": 50, "IDF1": 50})


def test_boxes_on_distractors_are_not_errors_and_silence_scores_nothing():
    rows = Rows(np.array([walker(1), walker(1, person=2, kind=8)], float))
    assert score_tracking([(rows, rows.ids, rows.boxes)])["HOTA"] == pytest.approx(100)
    assert score_tracking([(rows, rows.ids[:0], rows.boxes[:0])])["HOTA"] == 0


def test_the_fit_finds_a_known_tail_and_extends_it():
    values = np.tanh(np.random.default_rng(0).normal(0.1, 0.12, 100_000))
    strangers = Strangers.fit(values, people=300)
    assert strangers.similarity(4.5) == pytest.approx(np.tanh(0.1 + 0.12 * 4.5), abs=0.03)
    passed = 1 - NormalDist(0.1, 0.12).cdf(np.arctanh(strangers.min_similarity(100)))
    assert 100 * passed == pytest.approx(0.01, rel=0.6)


def test_a_threshold_holds_its_rate_on_other_people():
    first, second = (
        Trials.make(*noisy_people(np.random.default_rng(seed), 600, 20, 1)) for seed in (0, 1)
    )
    scores = second.score(first.fit().at_rate(0.05))
    assert 1 < scores["strangers_named"] < 9
    assert scores["enrolled_found"] > 99
