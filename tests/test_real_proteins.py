"""Training on real proteins keeps its accuracy. The floors are about a point below what it gets."""

import pytest

import rulelang


@pytest.fixture(scope="module")
def theory():
    return rulelang.load("chou_fasman")


@pytest.fixture(scope="module")
def train(public_data, theory):
    return rulelang.read("qian-sejnowski:train", theory=theory)


@pytest.fixture(scope="module")
def accuracy(public_data, theory):
    held_out = rulelang.read("qian-sejnowski:test", theory=theory)
    return lambda predictor: predictor.predict(held_out).score().accuracy


@pytest.fixture(scope="module")
def model(theory, train):
    return theory.refine(train, members=2, epochs=8)


def test_the_written_theory(theory, accuracy):
    assert accuracy(theory) == pytest.approx(1548 / 3520)


def test_refine(model, accuracy):
    assert accuracy(model) > 0.63


def test_tune(theory, train, accuracy):
    assert accuracy(theory.tune(train.records(0, 20), epochs=2, maximise="accuracy")) > 0.55


def test_extract(model, train, accuracy):
    assert accuracy(model.extract(train.records(0, 10))) > 0.55
