"""Accuracy and speed with ESM-2's embeddings, from random CullPDB chains to CB513.

    python benchmarks/features.py accuracy 35M --chains 20,100,800
    python benchmarks/features.py speed 8M --every 4
    python benchmarks/features.py table chou_fasman cullpdb.safetensors 35M-800.safetensors

Embeddings go through the usual cache, so only a first run of `accuracy` pays for them. `speed` and
`table` time theirs in an empty one. `speed` needs `transformers`.
"""

import os
import time
from contextlib import contextmanager
from itertools import pairwise
from tempfile import TemporaryDirectory
from unittest.mock import patch

import click
import numpy as np

import rulelang
from rulelang.learning.features import Embedder, Supply, checkpoint
from rulelang.learning.network.examples import Examples
from rulelang.learning.network.training import probabilities

THEORY = rulelang.load("chou_fasman")
threads_option = click.option("--threads", type=int, default=1)


def chains(count):
    """Each sample holds the smaller ones."""
    records = rulelang.read("cullpdb", theory=THEORY)
    return records.take(np.random.default_rng(0).permutation(len(records))[:count])


def cb513(every=1):
    records = rulelang.read("cb513", theory=THEORY)
    return records.take(np.arange(0, len(records), every))


@contextmanager
def empty_cache():
    with TemporaryDirectory() as folder, patch.dict(os.environ, RULELANG_CACHE=folder):
        yield


def timed(clock, work, *given, **named):
    began = clock()
    return work(*given, **named), clock() - began


def scored(predictor, records, threads):
    score = predictor.predict(records, threads=threads).score()
    return f"Q3 {100 * score.accuracy:.2f}  SOV {100 * score.sov:.2f}"


@click.group(help=__doc__)
def main():
    pass


@main.command()
@click.argument("size")
@click.option("--chains", "counts", default="800", help="How many to train on, as in 20,100,800.")
@click.option("--method", "methods", default="default,no-rules")
@click.option("--save", metavar="FOLDER", help="Keep each default model, as SIZE-CHAINS.")
@threads_option
def accuracy(size, counts, methods, save, threads):
    """With and without the theory, and then with `tidy_structure`."""
    test, embedder = cb513(), Embedder(size)
    for count in map(int, counts.split(",")):
        for method in methods.split(","):
            options = {"embed": embedder, "method": method, "threads": threads}
            model, seconds = timed(time.process_time, THEORY.refine, chains(count), **options)
            if save and method == "default":
                model.save(f"{save}/{size}-{count}.safetensors")
            line = f"{size} {count:5} {method:8} {seconds:4.0f} s  {scored(model, test, threads)}"
            if method == "default":
                line += f"  then tidied: {scored(model.then('tidy_structure'), test, threads)}"
            print(line, flush=True)


@main.command()
@click.argument("size")
@click.option("--every", default=1, help="Take every Nth chain of CB513.")
@click.option("--model", "path", help="A model of this size, to score on both sets of vectors.")
@threads_option
def speed(size, every, path, threads):
    """Beside a plain `transformers` loop. The two take turns, and loading is left out of both."""
    import torch
    from transformers import AutoTokenizer, EsmModel

    test, folder = cb513(every), checkpoint.find(size).weights[0].parent
    text = "".join(test.columns["amino-acid"].tolist())
    sequences = [text[start:stop] for start, stop in pairwise(test.offsets)]
    torch.set_num_threads(threads)
    tokenizer = AutoTokenizer.from_pretrained(folder)
    esm = EsmModel.from_pretrained(folder, add_pooling_layer=False).eval()

    @torch.inference_mode()
    def plain(some):
        tokens = (tokenizer(each, return_tensors="pt") for each in some)
        return [esm(**each).last_hidden_state[0, 1:-1].numpy() for each in tokens]

    clock = time.process_time if threads == 1 else time.perf_counter
    theirs, ours, spent = [], [], np.zeros(2)
    with empty_cache():
        embedder = Embedder(size)
        plain(["MKV"]), embedder(["MKV"])
        for start in range(0, len(sequences), 32):
            some = sequences[start : start + 32]
            a, b = timed(clock, plain, some), timed(clock, embedder, some, threads=threads)
            theirs, ours, spent = theirs + a[0], ours + b[0], np.add(spent, (a[1], b[1]))
        _, cached = timed(clock, Supply(embedder=embedder).rows, test)
    print(f"{size}, {len(test)} chains, {test.positions:,} residues, {threads} thread(s)")
    for name, seconds in zip(("transformers", "rulelang", "cached"), (*spent, cached), strict=True):
        print(f"{name:13}{test.positions / seconds:12,.0f} a second {spent[0] / seconds:9.2f}x")
    if path:
        network, members, _ = rulelang.load(path).ensemble
        truth, codes = rulelang.data.observed(test, THEORY.program), []
        for name, vectors in (("transformers", theirs), ("rulelang", ours)):
            examples = Examples(network, test, None, 4096, np.concatenate(vectors))
            codes.append(probabilities(network, members, examples).argmax(axis=1))
            print(f"{name:13}Q3 {100 * (codes[-1] == truth)[truth >= 0].mean():.2f}")
        print(f"{np.mean(codes[0] != codes[1]):.2%} of the labels differ")


@main.command()
@click.argument("names", nargs=-1)
@click.option("--every", default=32, help="Time the embedding of every Nth chain of CB513.")
def table(names, every):
    """Each theory's or model's score on CB513, and its residues a second on one core."""
    test = cb513()
    for name in names:
        predictor = rulelang.load(name)
        line = f"{predictor.name:24}{scored(predictor, test, 1)}"
        # Rules are too quick to be timed on so few residues.
        copies = 100 if isinstance(predictor, rulelang.Theory) else 1
        many = test.take(np.tile(np.arange(len(test)), copies))
        runs = [timed(time.process_time, predictor.predict, many, threads=1)[1] for _ in range(3)]
        rate = f"{many.positions / min(runs):15,.0f} a second"
        if getattr(predictor, "supply", None):
            with empty_cache():
                predictor, part = rulelang.load(name), cb513(every)
                predictor.predict("MKV")
                seconds = timed(time.process_time, predictor.predict, part, threads=1)[1]
            rate = f"{part.positions / seconds:15,.0f} a second;{rate} from the cache"
        print(line + rate, flush=True)


if __name__ == "__main__":
    main()
