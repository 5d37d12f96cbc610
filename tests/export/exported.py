"""Running an exported file as a caller would: from its metadata alone."""

import json
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime

from rulelang.data import bind
from rulelang.data.batch import Symbols


def feeds(about, batch):
    given = {"lengths": batch.lengths.astype(np.int64)}
    for each in about["inputs"]:
        column = batch.columns[each["name"]]
        if each["type"] == "float64":
            cells = np.where(column.known, column.units / 10**column.places, np.nan)
        elif each["type"] == "uint8":
            cells = np.frombuffer("".join(column.tolist()).encode(), np.uint8)
        else:
            cells = np.array(column.tolist(), object)
        given[each["tensor"]] = cells
    return given


class Exported:
    def __init__(self, model, folder):
        self.model, path = model, folder / "model.onnx"
        model.export(path)
        onnx.checker.check_model(path, full_check=True)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        self.session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        self.about = json.loads(self.session.get_modelmeta().custom_metadata_map["rulelang"])

    def feeds(self, batch):
        return feeds(self.about, batch)

    def run(self, **feeds):
        return self.session.run(["probabilities", "codes", "labels"], feeds)

    def agrees(self, data, features=None, **feeds):
        """On the data, or on `feeds` that should mean the same."""
        batch = bind(data, self.model.program.inputs)
        expected = self.model.predict(batch, features=features, threads=1)
        if features is not None:
            feeds["features"] = np.concatenate(features, dtype=np.float32)
        chances, codes, labels = self.run(**self.feeds(batch) | feeds)
        np.testing.assert_allclose(chances, expected.probabilities, rtol=0, atol=1e-4)
        best = np.sort(expected.probabilities * np.array(self.about["factors"]))
        clear = best[:, -1] - best[:, -2] > 1e-5 * max(self.about["factors"])
        # Rounding decides between two classes that are level.
        assert codes[clear].tolist() == expected.codes[clear].tolist()
        assert labels.tolist() == [self.model.program.classes[code].labels[0] for code in codes]
        return chances


def refined(theory, data, **options):
    """A model of random labels. Its weights are then shaken, so that every one of them tells."""
    program, random = theory.program, np.random.default_rng(0)
    batch = bind(data, program.inputs)
    rows = len(batch) if program.anchor else batch.positions
    labels = Symbols.of(random.choice([each.labels[0] for each in program.classes], rows).tolist())
    batch = replace(batch, **{"record_labels" if program.anchor else "labels": labels})
    model = theory.refine(batch, **{"epochs": 1, "members": 2, "hidden": 6, "threads": 1} | options)
    network, members, _ = model.ensemble
    network.class_factors[:] = random.uniform(0.5, 2, len(program.classes))
    for member in members:
        for name, weights in network.views(member).items():
            noise = random.normal(0, 0.2, weights.shape)
            weights += noise * weights * network.circuit.trainable if name == "rules" else noise
    return model
