"""Tables and token files whose header, decimal mark or quotes could be mistaken."""

import pytest

from rulelang.data import bind, read
from rulelang.data.survey import survey
from rulelang.errors import DataError

SENTENCES = ["We went out .", "I can not say a word about it .", "The protein binds"]


@pytest.fixture(scope="module")
def words(theory_of):
    return theory_of({"word": "symbol"})


@pytest.fixture(scope="module")
def heat(theory_of):
    return theory_of({"temp": "number(3)"})


@pytest.mark.parametrize("tags", ["", "\tO", " O", "\tNN\tO"])
@pytest.mark.parametrize("first", ["The word is out", "Great #sun", "The DNA binds", "A b c word"])
@pytest.mark.parametrize("above", ["", "# sent_id = 1\n"])
def test_a_token_is_not_taken_for_the_header(reads, words, tags, first, above):
    sentences = [each.split() for each in [first, *SENTENCES]]
    text = above + "\n".join("".join(f"{word}{tags}\n" for word in each) for each in sentences)
    assert [list(record[1]) for record in reads(text, words)] == sentences


def test_a_first_token_is_not_either(reads, words):
    assert [r[1] for r in reads("DNA\tO\nbinds\tO\n\nYes\tO\n", words)] == [
        ["DNA", "binds"],
        ["Yes"],
    ]


def test_tabs_alone_may_part_a_tokens_cells(reads, words):
    found = reads("He\tO\nsaid\tO\nNew York\tB-LOC\n\nYes\tO\n", words)
    assert [record[1] for record in found] == [["He", "said", "New York"], ["Yes"]]


def test_a_comment_among_columns_parted_by_spaces(reads, heat):
    assert reads("t temp rh\n1 35 1\n# checked\n2 10 2\n", heat) == [("1", [35000, 10000])]


def test_rows_above_the_header_are_counted(reads, heat):
    notes = []
    text = "# note\nSite,Oslo\nLat,59.9\nLon,10.7\ntime,temp\n1,35\n2,10\n"
    assert reads(text, heat, notes) == [("1", [35000, 10000])]
    assert notes == [": skipped 3 title rows"]


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("t;temp;x\n1;1.234;0,5\n2;12;1,25\n", {}, 1234000),
        ("t;temp\n1;1.234\n2;12\n", {"decimal": ","}, 1234000),
        ("t;temp\n1;1.234\n2;12\n", {}, None),
        ("day;time;temp\n01.02.2024;10.30;21,125\n01.02.2024;10.45;21,250\n", {}, None),
        ("day\ttime\ttemp\n01.02.2024\t10.30\t21,125\n", {}, None),
        ("out;temp\n21.50;412.250\n", {}, 412250),
        ("version;temp\n1.5;21,125\n", {}, None),
        ("time;temp\n10.30;21,125\n10.45;21,5\n", {}, 21125),
        ('x,temp\n10.30,"21,125"\n', {}, 21125000),
    ],
)
def test_the_decimal_mark_is_the_same_with_the_theory_or_before_it(
    saved, heat, text, options, expected
):
    for theory in (heat, None):

        def first(theory=theory):
            batch = bind(read(saved(text), theory=theory, **options), heat.program.inputs)
            return batch.columns["temp"].units[0]

        if expected is None:
            with pytest.raises(DataError, match="could be thousands or a fraction"):
                first()
        else:
            assert first() == expected


def test_a_header_that_is_one_name_short(reads, heat):
    for text in ("time,temp\n2024-01-01,35,1013\n2024-01-02,10,1009\n", "n,temp\n1,35,5\n2,10,2\n"):
        with pytest.raises(DataError, match=":2: this row has 3 cells, not 2"):
            reads(text, heat)
    notes = []
    assert reads("rh\ttemp\nhall\t9\t1\nlab\t8\t2\n", heat, notes) == [("1", [1000, 2000])]
    assert "taken as row names" in notes[0]


def test_stray_quotes_swallow_no_rows(reads, saved, theory_of):
    log, plain = theory_of({"level": "symbol"}), "a\tplain\n"
    stray = f'b\t"opens\n{plain}c\tcloses"\n'
    assert reads(f"level\tmsg\n{plain}{stray}", log) == [("1", "abac")]
    late = read(saved(f"level\tmsg\n{plain * 10_000}{stray}"), theory=log, block_size=1 << 14)
    assert late.positions == 10_003
    assert reads('level\tmsg\na\t"one\ncell"\nb\tx\n', log) == [("1", "ab")]


@pytest.mark.parametrize(
    "text",
    [
        "level,msg\n[ERROR],[db] down [x]\nINFO,up\nINFO,up\n",
        "level\tcpu\nERROR\t95%\nINFO\t0\nINFO\t5%\n",
        "n,level\n-,\n1,INFO\n-,INFO\n",
    ],
)
def test_a_row_that_only_looks_like_units_is_kept(saved, theory_of, text):
    assert read(saved(text), theory=theory_of({"level": "symbol"})).positions == 3


def test_a_few_words_in_a_column_named_like_sequences_are_symbols(saved):
    found = survey(saved("input,ms,label\n" + "keyboard,1.5,0\nmouse,2.5,1\n" * 10))
    assert [(each.name, each.kind) for each in found.inputs] == [
        ("input", "symbol"),
        ("ms", "number"),
    ]


def test_a_spreadsheets_error_does_not_make_numbers_symbols(saved):
    assert survey(saved("price\n1.5\n#DIV/0!\n2.5\n")).inputs[0].kind == "number"


def test_a_column_of_names_is_no_sequence(reads, protein):
    with pytest.raises(DataError, match="no column for the input `aa`"):
        reads("id\nP1\nP2\n", protein)


@pytest.mark.parametrize(
    "text",
    [
        "when\tevent\n10:00\ta\n10:01\tb\n10:02\tevent\n",
        "host\tweb1\nwhen\tevent\n10:00\ta\n10:01\tb\n\n10:02\tevent\n",
        "Export\nevent\na\nb\nc\n",
        'event\tnote\na\t"Traceback\n\tat f()"\nb\tx\nc\ty\n',
        "event,n\n---,---\na,1\nb,-\nc,2\n",
    ],
)
def test_a_true_header_stays_one(reads, theory_of, text):
    ((_, events),) = reads(text, theory_of({"event": "symbol"}))
    assert list(events[:2]) == ["a", "b"] and len(events) == 3


def test_only_a_spreadsheets_guard_is_dropped(reads, words):
    assert reads("word,n\n'=1+1,1\n'-',2\n's,3\n", words)[0][1] == ["=1+1", "'-'", "'s"]
