"""Names and chunks from few labels beside CRFsuite, and phrase matching beside spaCy, on one core.

    python benchmarks/text.py names [--sizes 20,100,500,all] [--draws 5] [--development] [--extract]
    python benchmarks/text.py chunks [--sizes 100,all] [--draws 5] [--development] [--extract]
    python benchmarks/text.py speed

Needs `pip install python-crfsuite spacy`, and RULELANG_DATA with `conll2003/`: eng.train,
eng.testa, places.txt and first-names.txt. A figure is the mean of five random draws of training
sentences. With --development it is on every sixth hundred of the training file, which is then not
drawn from; settings are chosen there. Times are CPU times.
"""

import argparse
import os
import random
import re
import string
import tempfile
import time
from itertools import pairwise
from pathlib import Path

import numpy as np
from timing import best

import rulelang
from rulelang.data import observed
from rulelang.results.scoring.measures import measure_for

DATA = Path(os.environ["RULELANG_DATA"]) / "conll2003"
PENALTIES = [{"c1": 0, "c2": 0.02}, {"c1": 0.05, "c2": 0.01}, {"c1": 0.1, "c2": 0.1}]
"""CRFsuite is credited with whichever does best on the sentences that are scored."""
ONE = {"threads": 1}


def names_theory():
    text = (Path(__file__).parent / "theories/names.rules").read_text()
    return rulelang.parse(text, name=str(DATA / "names.rules"))


def split(theory, training, test, is_development):
    data = rulelang.read(training, theory=theory)
    if not is_development:
        return data, rulelang.read(test, theory=theory)
    numbers = np.arange(len(data))
    is_held = numbers // 100 % 6 == 2
    return data.take(numbers[~is_held]), data.take(numbers[is_held])


def draws(data, size, count=1):
    if size == "all":
        return [data]
    orders = (np.random.default_rng(seed).permutation(len(data)) for seed in range(count))
    return [data.take(order[: int(size)]) for order in orders]


def figure(theory, codes, test):
    labels = observed(test, theory.program)
    return 100 * measure_for(theory.program).of_labels(codes, labels, test.offsets)


def sentences(batch):
    words, tags = (batch.columns[name].tolist() for name in ("word", "pos"))
    return [(words[a:b], tags[a:b]) for a, b in pairwise(batch.offsets.tolist())]


def timed(work):
    began = time.process_time()
    return work(), time.process_time() - began


class Crf:
    """Lists' longest matches in any case; words, suffixes, shapes and tags within one position."""

    SHAPES = str.maketrans(string.ascii_letters + string.digits, "x" * 26 + "X" * 26 + "d" * 10)
    RUNS = re.compile(r"(.)\1\1+")

    def __init__(self):
        lines = (DATA / "places.txt").read_text().lower().splitlines()
        self.places = {tuple(line.split()) for line in lines}
        self.openers = {words[0] for words in self.places}
        self.longest = max(map(len, self.places))
        self.first_names = set((DATA / "first-names.txt").read_text().lower().splitlines())

    def features(self, words, tags):
        own = [
            [
                f"w={word.lower()}",
                f"s3={word[-3:]}",
                f"s2={word[-2:]}",
                "shape=" + self.RUNS.sub(r"\1\1", word.translate(self.SHAPES)),
                f"pos={tag}",
                *(["first"] if word.lower() in self.first_names else []),
            ]
            for word, tag in zip(words, tags, strict=True)
        ]
        end, words = 0, [word.lower() for word in words]
        for at, word in enumerate(words):
            if at < end:
                own[at].append("in-place")
            elif word in self.openers:
                ends = range(min(at + self.longest, len(words)), at, -1)
                end = next((k for k in ends if tuple(words[at:k]) in self.places), 0)
                if end:
                    own[at].append("place")
        own = [["pad"], *own, ["pad"]]
        return [
            ["bias", *here, *["-" + each for each in left], *["+" + each for each in right]]
            for left, here, right in zip(own, own[1:], own[2:], strict=False)
        ]

    def train(self, batch, penalties):
        import pycrfsuite

        settings = {**penalties, "max_iterations": 100, "feature.possible_transitions": True}
        trainer, labels = pycrfsuite.Trainer(params=settings, verbose=False), batch.labels.tolist()
        for sentence, (a, b) in zip(sentences(batch), pairwise(batch.offsets), strict=True):
            pairs = pairwise(["O", *labels[a:b]])
            opened = ["B" + y[1:] if y[0] == "I" and x[1:] != y[1:] else y for x, y in pairs]
            trainer.append(self.features(*sentence), opened)
        with tempfile.TemporaryDirectory() as folder:
            trainer.train(path := f"{folder}/model")
            (tagger := pycrfsuite.Tagger()).open(path)
        return tagger

    def label(self, tagger, some):
        return [label for each in some for label in tagger.tag(self.features(*each))]

    def figure(self, theory, batches, test):
        import pycrfsuite

        codes = {each.labels[0]: k for k, each in enumerate(theory.program.classes)}
        items = [pycrfsuite.ItemSequence(self.features(*each)) for each in sentences(test)]

        def scored(tagger):
            found = [codes[label] for each in items for label in tagger.tag(each)]
            return figure(theory, np.array(found), test)

        return max(np.mean([scored(self.train(x, each)) for x in batches]) for each in PENALTIES)


class TunedCrf(Crf):
    """With more views and more weight on the lists, as did best on the training file. It is the
    peer in accuracy, and the plain one, which is faster, in speed."""

    LISTED = frozenset(side + x for side in ("", "-", "+") for x in ("first", "place", "in-place"))

    def features(self, words, tags):
        rows = super().features(words, tags)
        for at, (word, tag) in enumerate(zip(words, tags, strict=True)):
            outline = re.sub(r"(.)\1+", r"\1", word.translate(self.SHAPES))
            coarse = [f"outline={outline}", f"initial={outline[0]}", f"pos2={tag[:2]}"]
            rows[at] += [f"W={word}", f"s1={word[-1:]}", f"s4={word[-4:].lower()}", *coarse]
            for there, side in ((at + 1, "-"), (at - 1, "+")):
                if 0 <= there < len(rows):
                    rows[there] += [side + each for each in coarse]
        return [{each: 3 if each in self.LISTED else 1 for each in row} for row in rows]


def accuracy(theory, data, test, options, crf=None):
    print(f"the rules: {figure(theory, theory.predict(test, **ONE).class_codes(), test):.2f}")
    for size in options.sizes.split(","):
        batches, found = draws(data, size, options.draws), {"refined": [], "extracted": []}
        for batch in batches:
            model, seconds = timed(lambda batch=batch: theory.refine(batch, **ONE))
            found["refined"].append((model, seconds))
            if options.extract:
                found["extracted"].append(timed(lambda m=model, b=batch: m.extract(b, **ONE)))
        for name, made in found.items():
            each = [figure(theory, x.predict(test, **ONE).class_codes(), test) for x, _ in made]
            if each:
                print(
                    f"{size:>4} {name:9} {np.mean(each):.2f} ({min(each):.2f} to {max(each):.2f}), "
                    f"in at most {max(seconds for _, seconds in made):.1f} s"
                )
        if crf:
            print(f"{size:>4} CRFsuite  {crf.figure(theory, batches, test):.2f}", flush=True)


def compared(what, tokens, ours, peer, theirs):
    print(
        f"{what}: {tokens / ours / 1e6:.2f} million tokens a second; "
        f"{peer} {tokens / theirs / 1e6:.3f}; {theirs / ours:.1f} times as fast"
    )


def labelling():
    """Both start from lists of strings, and end with a label for each."""
    theory, crf = names_theory(), Crf()
    data, test = split(theory, DATA / "eng.train", DATA / "eng.testa", False)
    batch, some = draws(data, 500)[0], sentences(test)
    model, tagger = theory.refine(batch, **ONE), crf.train(batch, PENALTIES[-1])
    records = [{"word": words, "pos": tags} for words, tags in some]
    ours = best(lambda: model.predict(records, **ONE).labels)
    compared(
        "labelling", test.positions, ours, "CRFsuite", best(lambda: crf.label(tagger, some), 3)
    )


def matching(path, data):
    """Both start from tokens in their own form, and end with each match's extent."""
    import spacy
    from spacy.matcher import PhraseMatcher
    from spacy.tokens import Doc
    from spacy.util import filter_spans

    def loaded():
        theory = rulelang.parse(f'input word : symbol. list l = "{path}". feature found = l.')
        theory.find([["a"]], engine="native", **ONE)
        return theory

    theory, seconds = timed(loaded)
    entries, vocabulary = path.read_text().splitlines(), spacy.blank("en").vocab
    print(f"{len(entries):,} entries are ready in {seconds:.2f} s")
    words = [words for words, _ in sentences(data)]
    batch = rulelang.read(words, theory=theory)
    ours = best(lambda: theory.find(batch, engine="native", **ONE), 9)
    if len(entries) > 100_000:
        return print(f"matching: {batch.positions / ours / 1e6:.2f} million tokens a second")
    matcher = PhraseMatcher(vocabulary)
    matcher.add("found", [Doc(vocabulary, entry.split()) for entry in entries])
    docs = [Doc(vocabulary, each) for each in words]
    theirs = {
        (str(k + 1), span.start + 1, span.end)
        for k, doc in enumerate(docs)
        for span in filter_spans(matcher(doc, as_spans=True))
    }
    found = {(each.record, each.start, each.end) for each in theory.find(batch)}
    print(f"{len(found):,} matches, and spaCy's longest differ in {len(found ^ theirs)}")
    whole = Doc(vocabulary, [word for each in words for word in each])
    by_sentence, at_once = best(lambda: list(map(matcher, docs))), best(lambda: matcher(whole))
    compared("matching", batch.positions, ours, "spaCy, a Doc for each sentence", by_sentence)
    compared("matching", batch.positions, ours, "spaCy, one Doc", at_once)


def speed():
    labelling()
    data = rulelang.read(DATA / "eng.train", theory=names_theory())
    matching(DATA / "places.txt", data)
    words, draw = [w for w in data.columns["word"].vocabulary if w.istitle()], random.Random(0)
    made = (draw.choices(words, k=draw.randint(2, 3)) for _ in range(750_000))
    single = ("".join(draw.choices(string.ascii_lowercase, k=9)).title() for _ in range(250_000))
    with tempfile.TemporaryDirectory() as folder:
        lines = [*(DATA / "places.txt").read_text().splitlines(), *map(" ".join, made), *single]
        (path := Path(folder, "long.txt")).write_text("\n".join(lines))
        matching(path, data)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("what", choices=["names", "chunks", "speed"])
    parser.add_argument("--sizes")
    parser.add_argument("--draws", type=int, default=5)
    parser.add_argument("--development", action="store_true")
    parser.add_argument("--extract", action="store_true")
    parser.add_argument("--no-peer", action="store_true")
    options = parser.parse_args()
    if options.what == "speed":
        speed()
    elif options.what == "names":
        options.sizes, theory = options.sizes or "20,100,500,all", names_theory()
        parts = split(theory, DATA / "eng.train", DATA / "eng.testa", options.development)
        accuracy(theory, *parts, options, None if options.no_peer else TunedCrf())
    else:
        options.sizes, theory = options.sizes or "100,all", rulelang.load("chunking")
        parts = split(theory, "conll2000:train", "conll2000:test", options.development)
        accuracy(theory, *parts, options)
