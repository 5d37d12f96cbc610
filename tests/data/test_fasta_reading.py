import bz2
import gzip
import io
import lzma
import os
import re
import threading
import tracemalloc

import pytest
from Bio.SeqIO.FastaIO import SimpleFastaParser
from hypothesis import given, settings
from hypothesis import strategies as st
from xopen import xopen

from rulelang.data import Literal, bind, read, read_blocks
from rulelang.data.binding import SAMPLE
from rulelang.errors import DataError

DNA = "ACGTTGCAAC" * 6


@pytest.mark.parametrize(
    "text",
    [
        ">a\nMKVL\n",
        ">a\nMKVL",
        ">a\nmKvl\n",
        ">a\nMKVL*\n",
        ">a\nMKVL*\n\n",
        ">a\r\nMK\r\nVL\r\n",
        ">a\rMK\rVL\r",
        "\ufeff>a\n\nMK\n\n\nVL\n",
        ">a A>G\nMKVL",
        "> a\nMKVL",
        "  >a\n  MK\n  VL",
        "A title, with a comma\n; x\n>a\n#MM\nMK\n;>b\nVL\n!AA",
        ">a\n1 MK VL\t4\n//\n",
        ">a\nMK\u00a0VL\u200b\n",
        ">a\nMK--V.L*-\n",
        "# caf\u00e9\n>a\nMKVL".encode("cp1252"),
        ">a \u03b1\r\nMKVL\r\n".encode("utf-16"),
    ],
)
def test_a_file_as_saved_reads_as_the_clean_one(reads, protein, text):
    assert reads(text) == reads(text, protein) == [("a", "MKVL")]


@pytest.mark.parametrize(
    "text",
    ["MKVL", "mkvl\n", "; x\nMKVL*\n", "1 MKVL\t4", "ORIGIN\n        1 mkvl\n//\n", "MK-VL"],
)
def test_a_bare_sequence_is_one_record_from_any_source(reads, records, protein, text):
    assert reads(text) == reads(text, protein) == [("1", "MKVL")]
    assert records(bind(text, protein.program.inputs)) == [("1", "MKVL")]
    assert records(read(Literal(text), theory=protein)) == [("1", "MKVL")]


def test_rare_residues_and_inner_stops_keep_their_places(reads):
    notes = []
    assert reads(">a\nMJU*XK*\n>b\n*A-*\n>c\n*", notes=notes) == [
        ("a", "MJU*XK"),
        ("b", "*A"),
        ("c", ""),
    ]
    assert notes == [": dropped 1 alignment gap", ": kept 2 inner stops (`*`) as unknown"]


def test_empty_repeated_and_nameless_records_are_kept(reads):
    text = ">a\n>a\nMK\n>\nV\n\ufeff>b"
    assert reads(text) == [("a", ""), ("a", "MK"), ("3", "V"), ("b", "")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no records"),
        ("\n; only a comment\n", "no records"),
        (">a\nMK\n>b\nM-K@", "record `b`, position 3: `@` is not"),
        (">a\nMK\u00e9", "position 3: `\u00e9`"),
        (">a\nMK>b\nMK", "position 3: `>`"),
        ("My protein\nMKVL\nMKVL\n", "title"),
        ("1\n2\n3\n", "`1` is not in the alphabet"),
        ("P1\nMKVLA\nP2\nGG\n", "no header names"),
        ("sequence\n", "no records"),
        ("LOCUS       X 12 bp\n", "cut short"),
        (">P1;x\nname\nMK*", "PIR"),
        (b"PK\x03\x04\x14\0\0\0", "Excel"),
        (b"\x7fELF" + bytes(9), "not text"),
    ],
)
def test_bad_files_name_the_cause(reads, protein, content, message):
    with pytest.raises(DataError, match=message):
        reads(content, protein)


def test_text_above_the_first_header_is_never_lost_silently(reads, saved):
    for count in (10, 20_000):
        with pytest.raises(DataError, match=":1: this looks like a sequence, but is above"):
            read(saved("MKVL" * count + "\n>a\nMK"))
    assert len(read(saved("# comment\n" * 20_000 + ">a\nMK"))) == 1


def test_a_missing_file_is_refused_before_any_is_read(saved):
    path = saved(">a\nMK")
    with pytest.raises(DataError, match="no such file; did you mean"):
        next(read_blocks([path, f"{path}x"]))
    with pytest.raises(DataError, match="--sequence"):
        read("MKVL")


def zstd(data):
    buffer = io.BytesIO()
    with xopen(buffer, "wb", format="zst", threads=0) as file:
        file.write(data)
    return buffer.getvalue()


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress, zstd])
def test_compressed_files_are_read_and_never_shortened(saved, records, compress):
    text = "".join(f">r{n}\nMKVL\n" for n in range(300)).encode()
    packed = compress(text)
    assert records(read(saved(packed))) == records(read(io.BytesIO(text)))
    for size in (12, len(packed) // 2, len(packed) - 1):
        with pytest.raises(DataError, match="cannot read"):
            read(saved(packed[:size]))


def test_several_files_number_their_records_on(saved, records):
    batch = read(saved(">a\nMK\n>b\nV"), saved("LL"), Literal("GG"), block_size=2)
    assert records(batch) == [("a", "MK"), ("b", "V"), ("3", "LL"), ("4", "GG")]


@settings(max_examples=150)
@given(
    st.lists(
        st.tuples(st.text("ab >;\u00e9", max_size=6), st.text("ACDWYacx", max_size=30)),
        min_size=1,
        max_size=6,
    ),
    st.integers(1, 12),
    st.sampled_from(["\n", "\r\n", "\n\n"]),
    st.integers(1, 80),
)
def test_any_block_size_agrees_with_biopython(entries, width, end, size):
    text = "".join(
        f">n{header}{end}"
        + "".join(body[at : at + width] + end for at in range(0, len(body), width))
        for header, body in entries
    )
    found, position = [], 0
    for block in read_blocks(io.BytesIO(text.encode()), block_size=size):
        assert (block.first_position, block.first_record) == (position, len(found) - bool(position))
        letters = "".join(block.columns["sequence"].tolist())
        for at in range(len(block)):
            piece = letters[block.offsets[at] : block.offsets[at + 1]]
            before = found.pop()[1] if at == 0 and position else ""
            found.append((block.headers.text(at).rstrip(), before + piece))
        position = len(found[-1][1]) if block.unfinished else 0
    expected = SimpleFastaParser(io.StringIO(text, newline=None))
    assert found == [(header, body.upper()) for header, body in expected]


def test_only_a_record_larger_than_a_block_is_cut(saved):
    short = ">a\n" + "MKVL" * 10 + "\n"
    blocks = list(read_blocks(saved(short * 100), block_size=500))
    assert len(blocks) > 5 and not any(block.unfinished for block in blocks)


@pytest.mark.parametrize("header", [b">chr\n", b""])
def test_one_long_line_streams_in_bounded_memory(saved, protein, header):
    path = saved(header + b"MKVLAAGIEE" * 2_000_000)
    tracemalloc.start()
    positions = sum(b.positions for b in read_blocks(path, theory=protein, block_size=1 << 16))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert positions == 20_000_000 and peak < 5_000_000


def test_dna_is_refused_for_protein_and_the_reverse(reads, protein, theory_of):
    dna = theory_of({"base": "dna"})
    for text in (f">a\n{DNA[:20]}\n>b\n{DNA[20:]}", ">chr\n" + "N" * SAMPLE + DNA):
        for size in (99, 1 << 20):
            with pytest.raises(DataError, match="looks like DNA"):
                next(read_blocks(io.BytesIO(text.encode()), theory=protein, block_size=size))
    for data in (DNA, DNA.lower() + " ", [DNA], read(Literal(DNA))):
        with pytest.raises(DataError, match="looks like DNA"):
            bind(data, protein.program.inputs)
    assert reads(DNA, protein, trust_alphabet=True) == reads(DNA, dna) == [("1", DNA)]
    with pytest.raises(DataError, match=r"position 4: `L` .* looks like protein"):
        bind("MKVLEEPQ", dna.program.inputs)


@pytest.mark.parametrize("text", ["AAA", "A" * 200, "GATTACA", "GA" * 50, "MKVL" * 20 + DNA])
def test_short_and_plain_peptides_are_protein(reads, protein, text):
    assert reads(text, protein) == [("1", text)]


def test_a_later_record_that_looks_like_dna_is_protein(saved, protein):
    path = saved(">a\n" + "MKVL" * 100 + f"\n>b\n{DNA}\n>c\n{DNA}\n")
    for block in read_blocks(path, block_size=100):
        assert bind(block, protein.program.inputs).positions == block.positions


def test_listed_and_open_alphabets_keep_their_characters(reads, theory_of):
    marks = theory_of({"m": ["0", "1", "-", "a", "A", "#"]})
    assert reads(">r\n01 -aA\n#1\n;note\n", marks) == [("r", "01-aA#1")]
    with pytest.raises(DataError, match="position 2: `2`"):
        reads(">r\n02", marks)
    assert reads(">r\nhp 1 PH", theory_of({"m": ["H", "P"]})) == [("r", "HPPH")]
    assert reads(">r\n#a-1\n\u00e9 B*", theory_of({"m": "symbol"})) == [("r", "#a-1\u00e9 B*")]
    tags = theory_of({"pos": ["DT", "NN"]})
    assert reads(">r\nDT NN\nNN\n>s\nDT", tags) == [("r", ["DT", "NN", "NN"]), ("s", ["DT"])]


def test_fastq(reads):
    text = "@a x\nACGT\n+\n@+II\n\n@b\n\n+b\n\n@c\nac\n+\n>>"
    assert reads(text) == [("a", "ACGT"), ("b", ""), ("c", "AC")]
    assert reads(text + "\n@d\nAC\nGT\n+\nII\n@I\n@e\nA\n+\nI\n")[3:] == [("d", "ACGT"), ("e", "A")]
    for bad, message in [
        ("@a\nACGT\n+\nIII\n", ":1: this is not a whole FASTQ record"),
        ("@a\nACGT\n+\nIIII\n@b\nAC\n", ":5: this is not a whole FASTQ record"),
    ]:
        with pytest.raises(DataError, match=message):
            reads(bad)


@pytest.mark.parametrize(
    ("inputs", "writes", "positions"),
    [
        ({"aa": "protein"}, [">z\nM\n>y\n>a\nMKV", "LA\n>b", "\nGG\n"], [4, 2, 2]),
        ({"aa": "protein"}, ["MKVLAG", "L", "AA\n"], [6, 1, 2]),
        ({"x": "number"}, ["t,x\n0,1.5\n", "1,2\n2,", "3\n"], [1, 1, 1]),
        ({"word": "symbol", "pos": "symbol"}, ["a DT O\ncat NN O\n", "\nran VB O\n"], [2, 1]),
        ({"base": "dna"}, ["@a\nAC\n+\nII\n", "@b\nACG\n+\nIII\n"], [2, 3]),
    ],
)
def test_a_pipe_yields_what_has_arrived(theory_of, inputs, writes, positions):
    source, sink = os.pipe()
    with open(source, "rb") as reader, open(sink, "wb", buffering=0) as writer:
        rescue = threading.Timer(20, writer.close)  # a reader that waits fails, and does not hang
        rescue.start()
        blocks = read_blocks(
            reader, theory=theory_of(inputs), format="fasta" if writes[0].isalpha() else None
        )
        try:
            for text, count in zip(writes, positions, strict=True):
                writer.write(text.encode())
                assert next(blocks).positions == count and not writer.closed
        finally:
            rescue.cancel()
        writer.close()
        assert not any(block.positions or block.unfinished for block in blocks)


def test_the_files_met_in_the_wild(public_data):
    for path in (public_data / "formats").iterdir():
        if path.suffix != ".dssp":
            with xopen(path) as file:
                lines = [line for line in file if line[0] not in "#;!"]
            expected = list(SimpleFastaParser(io.StringIO("".join(lines))))
            batch = read(path)
            assert batch.headers.tolist() == [header for header, _ in expected]
            bodies = [body.upper().replace("-", "") for _, body in expected]
            assert batch.lengths.tolist() == list(map(len, bodies))
            assert "".join(batch.columns["sequence"].tolist()) == "".join(bodies)


@settings(max_examples=150)
@given(st.lists(st.text("Mk*-1 \n\u00a0", max_size=12), min_size=1, max_size=4), st.integers(1, 20))
def test_cleaning_does_not_depend_on_the_block_size(records, bodies, size):
    text = "".join(f">r\n{'M' * 70 * (size % 2)}{body}\n" for body in bodies)
    cleaned = [re.sub(r"[^M*K]", "", body.upper()).removesuffix("*") for body in bodies]
    found = records(read(io.StringIO(text), block_size=size, notes=len, format="fasta"))
    assert found == [("r", "M" * 70 * (size % 2) + body) for body in cleaned]
