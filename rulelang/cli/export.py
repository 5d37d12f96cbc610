"""`rulelang export`: a model as an ONNX file."""

from __future__ import annotations

import click

from rulelang.cli.command import command


@command("rulelang export refined.safetensors -o refined.onnx")
@click.argument("model_path", metavar="MODEL")
@click.option("-o", "--output", required=True, metavar="FILE", help="An .onnx file.")
def export(model_path: str, output: str) -> None:
    """Write a refined model as ONNX, to run where Python does not.

    The file gives the model's labels and probabilities in onnxruntime, from C#, Java, JavaScript
    or C. Needs the extra `onnx`.
    """
    from rulelang.api.model import load_model

    model = load_model(model_path)
    model.export(output)
    rows = "record" if model.program.anchor else "position"
    print(f"{output}: gives each {rows} one of {', '.join(c.name for c in model.program.classes)}")
