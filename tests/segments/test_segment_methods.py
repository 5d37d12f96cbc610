"""The arithmetic, against scikit-learn and against plain loops."""

from dataclasses import replace

import numpy as np
import pytest

import rulelang
from rulelang.segments import averages, convolution, fit, neighbours
from rulelang.segments.documents import Documents
from rulelang.segments.neighbours import Index
from rulelang.segments.space import Space


@pytest.fixture
def train(folder):
    return rulelang.read("train.csv")


@pytest.fixture
def new(folder):
    return rulelang.read("test.csv")


def weighted(counts, lengths):
    """The paper's weighting, written out."""
    matrix = np.zeros(counts.shape)
    for word, column in enumerate(counts.T):
        shares = column[column > 0] / column.sum()
        matrix[:, word] = (1 + shares @ np.log(shares) / np.log(len(counts))) * column / lengths
    return matrix


def keys(count, first=0):
    return np.arange(first, first + count, dtype=np.uint64)


@pytest.mark.parametrize("name", ["amino_acids", "chemical_groups", "amino_acid_types"])
def test_the_decomposition_is_scikit_learn_s(train, name):
    decomposition = pytest.importorskip("sklearn.decomposition")
    fitted = fit(name, train, method="lsa", rank=5)
    space, lengths = fitted.space, fitted.known.lengths
    matrix = weighted(fitted.counts, lengths)
    assert np.allclose(space.vectors(fitted.counts, lengths), matrix)
    svd = decomposition.TruncatedSVD(5, algorithm="arpack", random_state=0).fit(matrix)
    assert np.allclose(space.singular[:5], svd.singular_values_)
    assert np.allclose(space.basis[:, :5], svd.components_.T)
    assert np.allclose(space.vectors(fitted.counts, lengths, 5), svd.transform(matrix))
    energy = np.cumsum(np.linalg.svd(matrix, compute_uv=False) ** 2) / np.sum(matrix**2)
    rank = fit(name, train, method="lsa", energy=0.7).rank
    assert energy[rank - 1] >= 0.7 > energy[rank - 2]
    assert fit(name, train, method="lsa", energy=0.01).rank == 2


@pytest.mark.parametrize("joint", [False, True])
def test_the_neighbours_of_new_segments_are_scikit_learn_s(train, new, joint):
    sklearn = pytest.importorskip("sklearn.neighbors")
    fitted, other = (fit("amino_acids", d, method="lsa", rank=8, joint=joint) for d in (train, new))
    counts = np.concatenate([fitted.counts, other.counts])
    lengths, seen = np.append(fitted.known.lengths, other.known.lengths), len(fitted.known)
    basis = slice(None if joint else seen)
    vectors = Space.of(counts[basis], lengths[basis]).vectors(counts, lengths, 8)
    search = sklearn.NearestNeighbors(metric="cosine").fit(vectors[:seen])
    distances, _ = search.kneighbors(vectors[seen:], 7)
    assert np.allclose(fitted.classify(new, neighbours=7).nearest[1], 1 - distances, atol=1e-9)


@pytest.mark.parametrize(("rows", "k"), [(1, 1), (7, 7), (700, 1), (700, 31), (9001, 5)])
def test_without_ties_neighbours_and_votes_are_scikit_learn_s(rows, k):
    sklearn = pytest.importorskip("sklearn.neighbors")
    random = np.random.default_rng(rows)
    known, asked = random.normal(size=(rows, 6)), random.normal(size=(300, 6))
    codes = np.arange(rows) % 3
    index = Index(known, codes, len(set(codes)), keys(rows))
    peer = sklearn.KNeighborsClassifier(k, metric="cosine").fit(known, codes)
    assert np.array_equal(index.nearest(asked, keys(300, rows), k)[0], peer.kneighbors(asked)[1])
    assert np.allclose(index.vote(asked, keys(300, rows), k).shares, peer.predict_proba(asked))


def test_rows_closer_than_float32_can_tell_are_still_ranked():
    angles = np.random.default_rng(0).permutation(3000) * 1e-7 + 0.05
    known = np.column_stack([np.cos(angles), np.sin(angles)])
    index = Index(known, np.zeros(3000, int), 1, keys(3000))
    found, _ = index.nearest(np.array([[1.0, 0]]), keys(1, 3000), 10)
    assert found[0].tolist() == np.argsort(angles)[:10].tolist()


@pytest.mark.parametrize("k", [1, 2, 10, 399])
def test_leaving_one_out_with_many_ties_follows_the_stated_rule(k, monkeypatch):
    monkeypatch.setattr(neighbours, "CELLS", 2_000)
    random = np.random.default_rng(k)
    known, codes = random.poisson(0.7, (400, 4)).astype(float), random.integers(3, size=400)
    index = Index(known, codes, 3, keys(400))
    votes = index.vote(known, keys(400), k, threads=2)
    found, _ = index.nearest(known, keys(400), k)
    unit = known / np.maximum(np.linalg.norm(known, axis=1, keepdims=True), 1)
    for at, cosines in enumerate((unit @ unit.T).round(10)):
        cosines[at] = -2
        assert found[at].tolist() == np.argsort(-cosines, kind="stable")[:k].tolist()
        last = np.sort(cosines)[-k]
        nearer, tied = cosines > last, cosines == last
        cast = nearer + tied * (k - nearer.sum()) / tied.sum()
        tally, nearness = (np.bincount(codes, w, 3).round(6) for w in (cast, cast * cosines))
        assert np.allclose(votes.shares[at], tally / k, atol=1e-6)
        assert votes.codes[at] == max(range(3), key=lambda c: (tally[c], nearness[c]))


@pytest.mark.parametrize("method", ["default", "vsm", "lsa"])
def test_no_segment_is_its_own_neighbour_even_if_its_file_is_given_twice(folder, method):
    fitted = fit("amino_acids", rulelang.read("train.csv", "train.csv"), method=method)
    again = rulelang.read("test.csv", "train.csv")
    for segment in fitted.classify(again, neighbours=3):
        assert len(segment.neighbours) == 3
        assert segment[:3] not in [each[:3] for each in segment.neighbours]


def test_testing_on_the_training_data_is_leaving_one_out(train):
    fitted = fit("amino_acids", train, method="vsm", k=1)
    assert np.array_equal(fitted.score(train).confusion, fitted.seen().confusion)
    leaked = fitted.judge(replace(fitted.known, keys=fitted.known.keys + 1)).score()
    assert leaked.accuracy > fitted.seen().accuracy + 0.05


def test_the_order_of_the_training_records_changes_no_label(train, new):
    labels = [
        fit("amino_acid_types", data, method="lsa", k=4).classify(new).labels
        for data in (train, train.take(np.arange(len(train))[::-1]))
    ]
    assert labels[0] == labels[1]


def test_the_averages_are_scikit_learn_s(train, new):
    metrics = pytest.importorskip("sklearn.metrics")
    result = fit("amino_acid_types", train, method="vsm").classify(new)
    for measure, peer in (("precision", metrics.precision_score), ("recall", metrics.recall_score)):
        expected = {
            ours: peer(result.segments.classes, result.codes, average=theirs)
            for ours, theirs in (("micro", "weighted"), ("macro", "macro"))
        }
        assert averages(result.score(), measure) == pytest.approx(expected)


def test_the_network_s_gradients_match_finite_differences():
    random, recipe = np.random.default_rng(0), convolution.Recipe(filters=4, hidden=5)
    documents = Documents(np.array([0, 1, 6, 306]), random.integers(4, size=306), np.eye(4))
    weights, targets = convolution._whitening(documents), np.array([0, 2, 1])
    inputs = convolution._Layout(documents, weights, 3).inputs(slice(None))
    weights = convolution._initial(inputs, 3, recipe, random)
    weights = {name: each + random.normal(size=each.shape) / 9 for name, each in weights.items()}

    def loss(name, change):
        chances = convolution._forward(weights | {name: weights[name] + change}, inputs)[3]
        return -np.log(chances[np.arange(3), targets]).mean()

    for name, slope in convolution._gradients(weights, inputs, targets).items():
        step = 1e-4 * random.normal(size=slope.shape)
        measured = (loss(name, step) - loss(name, -step)) / 2
        assert measured == pytest.approx(np.sum(slope * step), rel=0.02)


def test_the_default_reads_order_but_nothing_outside_the_segment(folder):
    rows = [f"{'AG' * n}{'GA' * n},{'HH' * n}{'EE' * n}" for n in range(1, 9)]
    (folder / "order.csv").write_text("\n".join(["sequence,labels", *rows]))
    fitted = fit("amino_acids", rulelang.read("order.csv"))
    assert fitted.classify(["AGAGAG", "GAGAGA"]).labels == ["helix", "strand"]
    spans = [("1", "", 4, 7), ("2", "", 1, 4), ("3", "", 2, 5)]
    shares = fitted.classify(["GGGAGAGGG", "AGAG", "WAGAGAAA"], spans).shares
    assert np.allclose(shares, shares[0], atol=1e-6)


def test_the_seed_settles_the_default(train, new):
    first, same, other = (fit("amino_acids", train, seed=s).classify(new) for s in (1, 1, 2))
    assert np.array_equal(first.shares, same.shares)
    assert not np.array_equal(first.shares, other.shares)
    assert first.score().accuracy > 0.85


def test_cullpdb_to_cb513(public_data):
    score = fit("amino_acids", rulelang.read("cullpdb")).score(rulelang.read("cb513"))
    assert score.positions == 15_358 and score.accuracy >= 0.74
