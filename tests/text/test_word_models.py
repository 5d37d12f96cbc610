"""Refining on words, on made-up sentences whose names the rules know only in part."""

import pickle
import random
import re
from functools import cache

import numpy as np
import pytest

import rulelang
from rulelang.learning.tensor_file import MODEL

PEOPLE = ["Abel", "Bruna", "Cyril", "Dagny", "Emeka", "Farah"]
TOWNS = ["Ashby", "Burton", "Crewe", "Derby", "Great Upper Ealing", "New Frome"]
FRAMES = ["P left T .", "we met P P today", "T is far from T", "They like T , said P", "it rained"]
SCHEMES = {"BIO": "BIIB", "IOBES": "BIES", "BILOU": "BILU", "BMES": "BMES", "IO": "IIII"}
"""The tags of a chunk's first, inner and last word, and of a chunk of one."""


def theory_for(scheme="BIO", more=""):
    tags = SCHEMES[scheme]
    classes = (
        f"class {t.lower()}-{k.lower()} = {t}-{k}." for k in ("PER", "LOC") for t in sorted({*tags})
    )
    return rulelang.parse(
        f"""input word : symbol.
{" ".join(classes)}
class other = O.
default other.
list towns = {{"Ashby", "Burton"}}.
{tags[3].lower()}-loc :- towns, not label@-1 = {tags[0]}-PER.
{more}"""
    )


def sentences(count, seed, scheme="BIO"):
    draw, (first, inner, last, alone) = random.Random(seed), SCHEMES[scheme]
    data = {"word": [], "label": []}
    for _ in range(count):
        words, labels = [], []
        for part in re.findall(r"P P|\S+", draw.choice(FRAMES)):
            if kind := {"P": "PER", "P P": "PER", "T": "LOC"}.get(part):
                own = (
                    draw.choice(TOWNS).split()
                    if part == "T"
                    else draw.sample(PEOPLE, part.count("P"))
                )
                tags = [first, *[inner] * (len(own) - 2), last] if own[1:] else [alone]
            words += own if kind else [part]
            labels += [f"{tag}-{kind}" for tag in tags] if kind else ["O"]
        data["word"].append(words)
        data["label"].append(labels)
    return data


@cache
def model_for(scheme="BIO"):
    return theory_for(scheme).refine(sentences(40, 0, scheme), threads=1)


def noise(count=300):
    draw, words = random.Random(5), [w for each in sentences(40, 1)["word"] for w in each]
    return [draw.choices([*words, "Zed", "zed"], k=draw.randint(0, 7)) for _ in range(count)]


def is_well_formed(labels, scheme):
    first, inner, last, alone = SCHEMES[scheme]
    chunk = rf"{alone}-\w+ |{first}-(\w+) ({inner}-\2 )*{last}-\2 "
    return re.fullmatch(rf"(O |{chunk})*", "".join(f"{each} " for each in labels))


@pytest.mark.parametrize("scheme", SCHEMES)
def test_words_are_learned_and_no_output_is_ill_formed(scheme):
    model, test = model_for(scheme), sentences(60, 2, scheme)
    assert model.predict(test["word"]).labels == test["label"] != model.theory.predict(test).labels
    result = model.predict(noise())
    assert all(is_well_formed(each, scheme) for each in result.labels)
    np.testing.assert_allclose(result.probabilities.sum(axis=1), 1, atol=1e-4)


def test_chunks_may_open_with_i_in_the_data():
    data = sentences(40, 0, "IO")
    model = theory_for().refine(data)
    assert model.predict(data["word"]).labels == sentences(40, 0)["label"]
    assert "such as an I- that opens a chunk" in model.summary()


def test_rules_count_where_labels_are_few():
    data = {
        "word": [["Abel", "left"], ["we", "met", "Bruna"]],
        "label": [["B-PER", "O"], ["O", "O", "B-PER"]],
    }
    record = [["far", "from", "Burton"]]
    assert theory_for().refine(data).predict(record).labels == [["O", "O", "B-LOC"]]
    assert theory_for().refine(data, method="no-rules").predict(record).labels != [
        ["O", "O", "B-LOC"]
    ]


def test_one_long_record_with_labels_missing():
    draw, data, test = random.Random(0), sentences(150, 0), sentences(1, 8)
    labels = [label if draw.random() < 0.7 else "?" for each in data["label"] for label in each]
    model = theory_for().refine(
        {"word": [[w for each in data["word"] for w in each]], "label": [labels]}
    )
    assert model.predict(test["word"]).labels == test["label"]
    assert model.training["tuning"]["model"] > 0.9 > model.training["tuning"]["rules"]


def test_a_model_is_whole_in_its_file_and_in_a_stream(tmp_path):
    model, records = model_for(), noise(30)
    model.save(path := tmp_path / "m.safetensors")
    assert path.read_bytes() == theory_for().refine(sentences(40, 0), threads=2).to_bytes()
    expected = model.predict(records)
    for copy in (rulelang.load(path), pickle.loads(pickle.dumps(model))):
        assert isinstance(copy, rulelang.Model)
        assert (copy.predict(records).probabilities == expected.probabilities).all()
    record = max(records, key=len)
    parts = model.stream().follow({"word": [word]} for word in record)
    assert [x for part in parts for x in part.labels[0]] == model.predict([record]).labels[0]


@pytest.mark.parametrize(
    "damage",
    [
        lambda words: words["templates"][0][0][0].__setitem__(1, 9),
        lambda words: words["templates"][0][0][0].__setitem__(0, 999),
        lambda words: words["templates"].pop(),
        lambda words: words["states"][0].__setitem__(0, 77),
        lambda words: [track[4].clear() for track in words["tracks"]],
        lambda words: words["tracks"][0].__setitem__(0, "absent"),
    ],
)
def test_an_unsound_file_is_refused(tmp_path, damage):
    model_for().save(path := tmp_path / "m.safetensors")
    with path.open("rb") as file, MODEL.reading(file, "m") as (_, header, tensors):
        damage(header["words"])
    path.write_bytes(MODEL.dumps(header, tensors))
    with pytest.raises(rulelang.RulelangError, match="damaged"):
        rulelang.load(path)


def test_an_explanation_names_the_cues():
    text = str(model_for().explain([["we", "met", "Dagny", "Abel", "today"]], 1, 3))
    assert "label at 3 is b-per" in text and "the words that weighed most" in text
    assert re.search(r'\+\d\.\d\d  .*lower\(word@-1\) = "met"', text)


def test_what_it_cannot_do_is_refused(tmp_path):
    with pytest.raises(rulelang.RulelangError, match="--method network"):
        model_for().export(tmp_path / "m.onnx")
    with pytest.raises(rulelang.RulelangError, match="takes no --hidden"):
        theory_for().refine(sentences(5, 0), method="words", hidden=3)
    with pytest.raises(rulelang.RulelangError, match="has no `symbol` input"):
        rulelang.load("chou_fasman").refine({"amino-acid": "AG", "label": "HC"}, method="words")


@pytest.mark.parametrize("scheme", ["BIO", "BILOU"])
def test_the_words_come_back_as_lists_that_can_be_edited(scheme, monkeypatch):
    monkeypatch.setattr("rulelang.extraction.words.word_rules._MADE_UP", 2000)
    test = sentences(60, 2, scheme)
    theory = model_for(scheme).extract(sentences(40, 0, scheme), on=test)
    assert theory.report.figures["rules"] > 0.9 > theory.report.figures["original"]
    assert all(is_well_formed(each, scheme) for each in theory.predict(noise()).labels)
    assert not theory.warnings
    for terms in re.findall(r"^(?:value|strength) .*?\.$", theory.text, re.M | re.S):
        assert len(read := re.findall(r"\* (.*)", terms)) == len({*read})
    name = re.search(r'list (\S*loc-words) += \{[^}]*"crewe"', theory.text)[1]
    edited = rulelang.parse(re.sub(rf"(list {name} += \{{)", r'\1"zed", ', theory.text))
    strength = f"strength({SCHEMES[scheme][3].lower()}-loc)"
    before, after = (
        each.predict([["Zed"]], show=[strength])[strength] for each in (theory, edited)
    )
    assert after > before
