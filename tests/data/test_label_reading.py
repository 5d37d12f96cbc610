import pytest
from Bio.PDB.DSSP import make_dssp_dict

import rulelang
from rulelang.data import Literal, observed, read
from rulelang.errors import DataError


def test_qian_sejnowski(reads):
    text = "# A title\n\n<>\nM h\nK e\nend\n<>\nV _\n<>\n\nL\th\n<end>\n"
    assert reads(text) == [("1", "MK", "he"), ("2", "V", "_"), ("3", "L", "h")]
    with pytest.raises(DataError, match=":3: expected a residue and its label"):
        reads("<>\nM h\nK\n")


def dssp(*residues, stated=None):
    total = sum(each != "!" for each in residues) if stated is None else stated
    lines = [
        "==== Secondary Structure Definition by the program DSSP ====",
        "HEADER    TEST                                    01-JAN-00   1ABC",
        f"{total:5}  2  0  0  0 TOTAL NUMBER OF RESIDUES, NUMBER OF CHAINS",
        "  #  RESIDUE AA STRUCTURE BP1 BP2  ACC",
    ]
    for number, each in enumerate(residues, 1):
        chain, residue, label = " ! " if each == "!" else each
        lines.append(f"{number:5}{number:5} {chain} {residue}  {label}           0   0  120")
    return "\n".join(lines) + "\n"


def test_dssp_parts_chains_and_breaks(reads):
    text = dssp("AM ", "AaH", "!", "AVE", "!", "BaT")
    assert reads(text) == [("1ABC:A", "MC", "-H"), ("1ABC:A/2", "V", "E"), ("1ABC:B", "C", "T")]
    with pytest.raises(DataError, match="cut short, with 1 of 9"):
        reads(dssp("AM ", stated=9))


def test_dssp_agrees_with_biopython(public_data, records):
    path = public_data / "formats" / "2BEG.dssp"
    residues, keys = make_dssp_dict(str(path))
    found = [
        (name[-1], *pair) for name, *both in records(read(path)) for pair in zip(*both, strict=True)
    ]
    assert found == [(key[0], *residues[key][:2]) for key in keys]


@pytest.mark.parametrize(
    "labels", [" HH \n    \nE ", " HH\n\nE", " HH\n\nE\n\n", " HH\n   \n    \nE "]
)
def test_ss_txt_even_with_its_spaces_trimmed(reads, labels):
    first = f">1A:A:sequence\nMKVL\nAAGI\nEE\n>1A:A:secstr\n{labels}\n>1A:A:disorder\nXX--\n"
    second = ">1A:B:sequence\nGG\n>1A:B:secstr\n  \n"
    assert reads(first + second) == [("1A:A", "MKVLAAGIEE", "-HH-----E-"), ("1A:B", "GG", "--")]


def test_fasta_with_a_line_of_labels(reads):
    sequence, labels = "MKVLAAGIEE" * 2, "CCHHHHEEE-" * 2
    text = f">a\n{sequence}\n{labels}\n>b\nMK\nHH\n"
    assert reads(text) == [("a", sequence, labels), ("b", "MK", "HH")]
    assert reads(text, format="fasta")[1] == ("b", "MKHH")
    assert reads(f">a\n{sequence}\n{sequence}\n") == [("a", sequence * 2)]
    wrapped = f">a\n{sequence}\nMK\n>tagged\n{sequence}\n{'H' * 20}\n"
    assert reads(wrapped)[1] == ("tagged", sequence + "H" * 20)


def test_labels_are_joined_by_name(reads, saved, protein):
    labels, notes = saved("; DSSP\n>b x\nE-\n_ \n>z\nH\n>a\nH C\n"), []
    found = reads(">a\nMKV*\n>b\nLLA\n>c\nG\n", protein, notes, labels=labels)
    assert found == [("a", "MKV", "H-C"), ("b", "LLA", "E-_"), ("c", "G", "?")]
    assert [note.split(": ", 1)[1] for note in notes] == [
        "no labels for 1 record: `c`",
        "no record for 1 name: `z`",
    ]


@pytest.mark.parametrize(
    ("sequences", "labels", "message"),
    [
        (">a\nMKVL", ">a\nHHC", "record `a` has 4 symbols but 3 labels"),
        (">a\nMK\n>a\nMK", ">a\nHH", "two records are named `a`"),
        (">a\nMK", ">a\nHH\n>a\nHH", "two records are named `a`"),
        (">a\nMK", ">b\nHH", "none of its names"),
    ],
)
def test_labels_that_do_not_join_are_refused(reads, saved, sequences, labels, message):
    with pytest.raises(DataError, match=message):
        reads(sequences, labels=saved(labels))


def test_observed_maps_labels_to_classes(saved, protein):
    batch = read(saved("id,seq,ss\na,MKVL,hG?_\nb,AA,\n"))
    assert observed(batch, protein.program).tolist() == [0, 0, -1, 2, -1, -1]
    assert observed(read(Literal("MK")), protein.program) is None
    with pytest.raises(DataError, match="record `b`, position 2: the label `Z` is in no class"):
        observed(read(saved("id,seq,ss\na,M,H\nb,MK,HZ\n")), protein.program)


def test_observed_takes_numbers_however_written_and_the_rest(saved, theory_of):
    theory = theory_of({"x": "number"}, {"on": "1", "off": "0", "rest": "others"})
    batch = read(saved("x,label\n1,1.0\n2,FALSE\n3,On\n4,7\n5,NA\n6,\n"), theory=theory)
    assert observed(batch, theory.program).tolist() == [0, 1, 0, 2, -1, -1]


def test_an_anchor_has_one_label_for_each_record(saved, theory_of, protein):
    theory = theory_of({"base": "dna"}, {"yes": "+", "no": "-"}, anchor=2)
    whole = read(saved("seq,class\nACG,+\nACG,-\nACG,?\n"))
    assert observed(whole, theory.program).tolist() == [0, 1, -1]
    along = read(saved("seq,label\nACG,-+-\nACG,+-+\n"), theory=theory)
    assert observed(along, theory.program).tolist() == [0, 1]
    with pytest.raises(DataError, match="needs an `anchor`"):
        observed(whole, protein.program)


@pytest.mark.parametrize("joined", [False, True])
def test_a_records_label_may_be_as_long_as_its_sequence(tmp_path, joined):
    theory = rulelang.parse("input b : dna. anchor 2. class rich. class poor. rich :- A.")
    (tmp_path / "a.csv").write_text("id,seq,label\nx,AAAT,rich\ny,CCCTT,poor\n")
    (tmp_path / "a.fa").write_text(">x\nAAAT\n>y\nCCCTT\n")
    (tmp_path / "b.fa").write_text(">x\nrich\n>y\npoor\n")
    options = {"labels": str(tmp_path / "b.fa")} if joined else {}
    data = rulelang.read(tmp_path / ("a.fa" if joined else "a.csv"), theory=theory, **options)
    assert theory.predict(data).score().correct == 2


def test_three_lines_to_a_record_in_other_spellings(reads, theory_of):
    sequence = "MKVLAAGIEE" * 2
    for labels in ("cchhhheeec" * 2, "H" * 20, "  HHHH  E " * 2):
        found = reads(f">a\n{sequence}\n{labels}\n>b\n{sequence}\n{labels}\n")
        assert found[1] == ("b", sequence, labels.replace(" ", "-"))
    topology = theory_of({"aa": "protein"}, {"membrane": "M", "loop": "I O"})
    assert reads(f">a\n{sequence}\n{'IIMMMMMMOO' * 2}\n", topology)[0][1] == sequence
    with pytest.raises(DataError, match="--data-format labelled-fasta"):
        reads(">r\nAAAAA\nxxxxx\n")
    assert len(reads("".join(f">r{n}\n{'AC' * n}\n{'CA' * n}\n" for n in range(5, 9)))[0]) == 2
    with pytest.raises(DataError, match="record `short` has 20 symbols but 19 labels"):
        reads(f">a\n{sequence}\n{'HC' * 10}\n" * 5 + f">short\n{sequence}\n{'H' * 19}\n")


def test_labels_that_are_absent_or_aligned(reads, saved, protein):
    assert reads("id,seq,label\na,MKV,NA\nb,MK,HE\n", protein)[0] == ("a", "MKV", "???")
    assert reads(">a\nMK--V\n", protein, labels=saved(">a\nHH--E\n")) == [("a", "MKV", "HHE")]
    with pytest.raises(DataError, match="--labels takes FASTA"):
        reads(">a\nMKV\n", protein, labels=saved("id,label\na,HHE\n"))
