import io

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from rulelang.data import Batch, Symbols, Texts, read

SEQUENCES = st.lists(st.text("MKV", max_size=5), min_size=1, max_size=5)


def table(sequences):
    rows = "".join(f"r{n},{s},{'H' * len(s)}\n" for n, s in enumerate(sequences))
    return read(io.StringIO("id,seq,ss\n" + rows), keep_rows=True)


@settings(max_examples=60)
@given(SEQUENCES, st.data())
def test_cutting_and_joining_changes_nothing(records, sequences, data):
    batch = table(sequences)
    split = data.draw(st.integers(0, len(batch) - 1))
    rest = batch.records(split, len(batch))
    head, tail = rest.cut(data.draw(st.integers(int(rest.offsets[-2]), rest.positions)))
    assert tail.first_record == len(batch) - 1 and head.unfinished
    joined = Batch.concat([batch.records(0, split), head, tail])
    assert records(joined) == records(batch)
    assert joined.rows.cells[1].tolist() == sequences


def test_taken_records_keep_their_names(records):
    batch = read(io.StringIO(">a\nMK\n>\nV\n>\nLL"))
    assert records(batch.take([2, 0])) == [("3", "LL"), ("a", "MK")]
    assert records(batch.take([])) == []


def test_vocabularies_merge_past_a_byte():
    words = [str(n) for n in range(400)]
    merged = Symbols.concat([Symbols.of(words[:200]), Symbols.of(words[150:])])
    assert merged.tolist() == words[:200] + words[150:]
    assert merged[-2:].compacted().vocabulary == ("398", "399")


@settings(max_examples=60)
@given(st.integers(0, 200), st.sampled_from([0, 1, 60, 20_000]), st.integers(0, 99))
def test_gathering_equals_slicing(way, count, usual, seed):
    random = np.random.default_rng(seed)
    data = random.integers(0, 256, 100_000, np.uint8)
    other = (2 ** random.uniform(-1, 16, count)).astype(np.int64)
    lengths = np.where(random.random(count) < random.random(), usual, other)
    starts = random.integers(0, len(data) - lengths + 1)
    expected = b"".join(data[at : at + n].tobytes() for at, n in zip(starts, lengths, strict=True))
    found = Texts.between(data, starts, starts + lengths)
    assert found.data.tobytes() == expected
    assert np.array_equal(found.offsets, np.append(0, np.cumsum(lengths)))
