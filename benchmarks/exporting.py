"""Check an exported model against rulelang, and time the two.

    python benchmarks/exporting.py refined.safetensors
    python benchmarks/exporting.py chunker.safetensors --on conll2000:test

It exits with 1 if a label differs, or a probability by more than 1e-4. The times are the best of
the repeats, on records that are already in memory: CPU time on one thread, and else wall time.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import click
import numpy as np
import onnx
import onnxruntime
from timing import best

import rulelang

sys.path.append(str(Path(__file__).parent.parent / "tests" / "export"))

from exported import feeds

TOLERANCE = 1e-4


@click.command(help=__doc__.splitlines()[0])
@click.argument("path", metavar="MODEL")
@click.option("--on", "data", default="cb513", show_default=True)
@click.option("--features", metavar="FILE", help="For a model that was trained with some.")
@click.option("--threads", default=1, show_default=True)
@click.option("--repeats", default=3, show_default=True)
def main(path, data, features, threads, repeats):
    model = rulelang.load(path).with_features(features)
    batch = rulelang.read(data, theory=model)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    with tempfile.TemporaryDirectory() as folder:
        model.export(file := Path(folder, "model.onnx"))
        onnx.checker.check_model(file, full_check=True)
        size, start = file.stat().st_size, time.process_time()
        session = onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"])
    print(f"{model!r}: {size / 1e6:.1f} MB, opened in {time.process_time() - start:.2f} s")
    about = json.loads(session.get_modelmeta().custom_metadata_map["rulelang"])

    def given(records):
        vectors = model.supply and {"features": np.float32(model.supply.rows(records, threads))}
        return feeds(about, records) | (vectors or {})

    ours = model.predict(batch, threads=threads)
    chances, labels = session.run(["probabilities", "labels"], given(batch))
    differing = labels != np.array(about["labels"])[ours.codes]
    gap = np.abs(chances - ours.probabilities).max()
    print(f"{data}: {differing.sum()} of {len(labels):,} labels differ")
    if differing.any():
        second, first = np.sort(ours.probabilities[differing])[:, -2:].T
        print(f"at those, rulelang's two best classes are within {(first - second).max():.1e}")
    print(f"largest difference in a probability: {gap:.1e}")

    clock = time.process_time if threads == 1 else time.perf_counter
    middle = int(np.argsort(batch.lengths)[len(batch) // 2])
    for records in (batch, batch.records(middle, middle + 1)):
        fed = given(records)
        a = best(lambda records=records: model.predict(records, threads=threads), repeats, clock)
        b = best(lambda fed=fed: session.run(["probabilities", "codes"], fed), repeats, clock)
        print(
            f"{len(records):>7,} records {records.positions:>10,} positions  "
            f"rulelang {a * 1e3:8.1f} ms  onnxruntime {b * 1e3:8.1f} ms  {b / a:.1f}x the time"
        )
    raise SystemExit(int(differing.any() or not gap <= TOLERANCE))


if __name__ == "__main__":
    main()
