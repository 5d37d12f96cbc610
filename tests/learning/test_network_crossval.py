import json

import numpy as np
import pytest
from click.testing import CliRunner
from small_tasks import FLAWED, labelled_rows, records, sequences, write

import rulelang
from rulelang.cli import main
from rulelang.data import bind, observed
from rulelang.data.families import families, joined
from rulelang.errors import DataError, RulelangError
from rulelang.learning.validation import CrossValidation, crossval, curve, study
from rulelang.learning.validation.comparison import student_quantile
from rulelang.learning.validation.splits import Protocol
from rulelang.results.scoring import Score
from rulelang.results.scoring.measures import Measure

THEORY = rulelang.parse(FLAWED)


def test_families_join_copies_fragments_and_mutants_and_nothing_else():
    texts = sequences(60, 100)
    mutant = "".join("A" if k % 25 == 0 else symbol for k, symbol in enumerate(texts[2]))
    found = families(
        bind([*texts, texts[0], texts[1][30:70], mutant, "AB", "AB", "BA"], THEORY.program.inputs)
    )
    assert found.tolist() == [*range(60), 0, 1, 2, 63, 63, 65]


def test_a_phrase_that_all_records_share_does_not_make_them_one_family():
    texts = ["ABCDDCBAABCDDCBAAB" + text for text in sequences(50, 100)]
    assert np.bincount(families(bind(texts, THEORY.program.inputs))).max() <= 7


def test_joined_follows_chains():
    assert joined(np.array([[4, 3], [2, 3], [5, 0], [2, 1]]), 7).tolist() == [0, 1, 1, 1, 1, 0, 6]


def plan(batch, **options):
    return Protocol(**options).plan(batch, observed(batch, THEORY.program), False, 0)


@pytest.mark.parametrize("options", [{"folds": 4}, {"leave_one_out": True}, {"splits": 3}])
def test_duplicates_stay_on_one_side_unless_asked(tmp_path, options):
    batch = records(tmp_path, labelled_rows(12) * 2)
    splits = plan(batch, **options).splits
    for training, test in splits:
        assert sorted([*training, *test]) == list(range(24))
        assert not set(training % 12) & set(test % 12)
    if "splits" not in options:
        assert sorted(np.concatenate([test for _, test in splits])) == list(range(24))
    assert any(set(a % 12) & set(b % 12) for a, b in plan(batch, together=False, **options).splits)


def test_random_splits_of_128_records_are_85_and_43(tmp_path):
    splits = plan(records(tmp_path, labelled_rows(128, 5)), splits=10, together=False).splits
    assert {(len(training), len(test)) for training, test in splits} == {(85, 43)}
    assert len({tuple(test) for _, test in splits}) == 10


def test_one_long_record_is_cut_into_contiguous_blocks(tmp_path):
    found = plan(records(tmp_path, labelled_rows(1, 1000)), folds=4)
    assert found.batch.offsets.tolist() == [0, 250, 500, 750, 1000]
    assert sorted(test.tolist() for _, test in found.splits) == [[0], [1], [2], [3]]


def test_too_few_records_and_muddled_options_are_refused(tmp_path):
    data = records(tmp_path, labelled_rows(3) * 4)
    with pytest.raises(DataError, match=r"needs 5 .* near-duplicates .* not 3"):
        crossval(THEORY, data)
    with pytest.raises(RulelangError, match="choose one"):
        crossval(THEORY, data, folds=2, splits=2)
    with pytest.raises(DataError, match="from 1 to 8"):
        curve(THEORY, data, folds=3, sizes=[9])


def test_no_method_trains_on_what_it_is_tested_on(tmp_path, monkeypatch):
    refine, seen = study.refine, []

    def spying(theory, data, **options):
        seen.append({data.name(record) for record in range(len(data))})
        return refine(theory, data, **options)

    monkeypatch.setattr(study, "refine", spying)
    data = records(tmp_path, labelled_rows(12))
    result = crossval(THEORY, data, folds=3, epochs=1, members=1, threads=1)
    assert seen[:3] == seen[3:] and [len(each) for each in seen] == [8] * 6
    assert not set.intersection(*seen)
    assert result.pooled["rules"].correct == THEORY.predict(data).score().correct


def test_a_small_sample_does_not_widen_a_curves_intervals(tmp_path):
    found = curve(
        THEORY, records(tmp_path, labelled_rows(12)), folds=3, sizes=[2], methods=["rules"]
    )
    assert found.points[2].test_ratio == 0.5


@pytest.mark.parametrize(("freedom", "t"), [(1, 12.706), (4, 2.776), (9, 2.262), (105, 1.983)])
def test_students_quantiles_are_those_of_the_tables(freedom, t):
    assert student_quantile(freedom) == pytest.approx(t, abs=0.01)


def test_the_interval_is_that_of_the_corrected_resampled_t_test():
    def scored(correct, total=100):
        return Score(("a", "b"), np.array([[correct, total - correct], [0, 0]]))

    by_split = {"old": [scored(60)] * 3, "new": [scored(61), scored(62), scored(66)]}
    pooled = {"old": scored(180, 300), "new": scored(189, 300)}
    reach = 4.303 * np.sqrt(7 * (1 / 3 + 1 / 2)) / 100
    found = CrossValidation("", pooled, by_split, 0.5, Measure("mcc", 2)).difference("new", "old")
    assert found == pytest.approx((0.03, 0.03 - reach, 0.03 + reach), abs=1e-4)


def test_the_command_prints_a_table_a_curve_and_json(tmp_path):
    (tmp_path / "t.rules").write_text(FLAWED)
    data = write(tmp_path / "d.csv", labelled_rows(12))
    line = ["crossval", str(tmp_path / "t.rules"), str(data), "--folds=2", "--epochs=1"]
    table = CliRunner().invoke(main, line).stdout
    assert "2 folds of 12 records" in table and "refined - plain network" in table
    assert "MCC  accuracy" in table and "MCC x 100" in table
    assert "MCC" not in CliRunner().invoke(main, [*line, "--maximise=accuracy"]).stdout
    points = json.loads(CliRunner().invoke(main, [*line, "--sizes=3,6", "--json"]).stdout)["curve"]
    assert [each["records"] for each in points] == [3, 6]
    assert list(points[0]["methods"]) == ["rules", "no-rules", "default"]
