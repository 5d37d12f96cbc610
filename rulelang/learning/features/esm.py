"""ESM-2's last layer, from its safetensors. This is the only module that imports PyTorch.

A sequence is always run alone, on one thread, so its vectors cannot depend on its neighbours in a
file or on the number of cores. On a CPU that loses nothing, since the matrix products of one
sequence already run near the core's peak. What does gain is to make them in 8-bit integers, which
an x86 core multiplies nearly twice as fast.
"""

from __future__ import annotations

import platform
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch.nn import functional

from rulelang.errors import RulelangError
from rulelang.learning.features.checkpoint import Checkpoint
from rulelang.runtime.threads import reuse_memory

_UNMASKED = 1 - 0.15 * 0.8
"""ESM-2 scales its input by the share of tokens that were not masked in its training."""
_GELU_FLOOR = -0.17
_WEIGHT_LEVELS = 63
"""Without VNNI two products are summed in 16 bits, so an input has 8 bits and a weight only 7."""
_SAMPLE = (
    "MQIFVKTLTGKTITLEVEPSDTIENVKAKIQDKEGIPPDQQRLIFAGKQLEDGRTLSDYNIQKESTLHLVLRLRGG"
    "KVFGRCELAAAMKRHGLDNYRGYSLGNWVCAAKFESNFNTQATNRNTDGSTDYGILQINSRWWCNDGRTPGSRNLCNIPCSALLSSDITASV"
    "NCAKKIVSDGNGMNAWVAWRNRCKGTDVQAWIRGCRL"
)
"""Ubiquitin and lysozyme, which show what each unit usually holds."""


class _Dense:
    """A linear layer, whose input is never below `floor` if there is one.

    With `integers`, the first call is exact and finds the input's mean. From then on the mean's
    part of the product is in the bias, where it is not rounded: that takes a third off the error.
    """

    def __init__(self, weight: Any, bias: Any, integers: bool, floor: float | None = None) -> None:
        self._weight, self._bias, self._floor = weight, bias, floor
        self._integers, self._packed = integers, None

    def __call__(self, x: Any) -> Any:
        if self._packed is not None:
            return self._rounded(x)
        y = functional.linear(x, self._weight, self._bias)
        if self._integers:
            self._pack(x[1:-1].mean(0))
        return y

    def _pack(self, mean: Any) -> None:
        weight, self._weight, self._mean = self._weight, None, mean
        self._scales = weight.abs().amax(1).clamp_min(1e-12) / _WEIGHT_LEVELS
        whole = (weight / self._scales[:, None]).round_()
        self._bias = self._bias + weight @ mean
        if self._floor is not None:
            self._bias += whole @ (self._floor - mean) * self._scales
        self._packed = torch.ops.onednn.qlinear_prepack(whole.to(torch.int8), None)
        self._zeros = torch.zeros(len(weight), dtype=torch.long)

    def _rounded(self, x: Any) -> Any:
        """Each position has its own step. The input is overwritten."""
        if self._floor is None:
            step = x.sub_(self._mean).abs().amax(1, keepdim=True).clamp_min_(1e-6) / 127
            zero, shift = 128, 128.5
        else:
            step = (x.amax(1, keepdim=True) - self._floor).clamp_min_(1e-3) / 255
            zero, shift = 0, 0.5 - self._floor / step
        levels = x.mul_(step.reciprocal()).add_(shift).to(torch.int32).to(torch.uint8)
        y = torch.ops.onednn.qlinear_pointwise(
            levels, 1.0, zero, self._packed, self._scales, self._zeros, None, 1.0, 0,
            torch.float32, "none", [], "",
        )  # fmt: skip
        return y.mul_(step).add_(self._bias)


class _Layer(NamedTuple):
    first_norm: tuple[Any, Any]
    attend: _Dense
    merge: _Dense
    second_norm: tuple[Any, Any]
    widen: _Dense
    narrow: _Dense


class Esm:
    """With `exact`, or anywhere but on an x86 CPU, all arithmetic is in 32-bit floats."""

    def __init__(self, checkpoint: Checkpoint, exact: bool = False) -> None:
        self.device = "cpu"
        if torch.cuda.is_available() or torch.backends.mps.is_available():
            self.device = "cuda" if torch.cuda.is_available() else "mps"
        x86 = platform.machine().lower() in ("x86_64", "amd64")
        self.integers = (
            not exact and self.device == "cpu" and x86 and torch.backends.mkldnn.is_available()
        )
        self._checkpoint, self._tokens = checkpoint, checkpoint.tokens
        reuse_memory()
        try:
            with _one_thread():
                self._load(checkpoint)
                self(_SAMPLE if self.integers else "M")
        except (KeyError, IndexError, RuntimeError, SafetensorError) as error:
            cause = f"it has no {error}" if isinstance(error, KeyError) else error
            raise RulelangError(f"{checkpoint.name} cannot be run as ESM-2: {cause}") from None

    def _load(self, checkpoint: Checkpoint) -> None:
        tensors = {
            name.removeprefix("esm."): tensor
            for file in checkpoint.weights
            for name, tensor in load_file(file).items()
        }

        def take(name: str) -> Any:
            return tensors.pop(name).to(self.device, torch.float32)

        def pair(name: str) -> tuple[Any, Any]:
            old = f"{name}.gamma" in tensors
            weight, bias = ("gamma", "beta") if old else ("weight", "bias")
            return take(f"{name}.{weight}"), take(f"{name}.{bias}")

        heads, half = checkpoint.heads, checkpoint.width // checkpoint.heads // 2
        # The units that rotate together are put side by side, to be one complex number.
        paired = torch.arange(checkpoint.width).view(heads, 2, half).transpose(1, 2).flatten()
        self._layers = []
        for at in (f"encoder.layer.{k}" for k in range(checkpoint.layers)):
            parts = (pair(f"{at}.attention.self.{name}") for name in ("query", "key", "value"))
            weight, bias = (
                torch.cat([q[paired], k[paired], v]) for q, k, v in zip(*parts, strict=True)
            )
            layer = _Layer(
                pair(f"{at}.attention.LayerNorm"),
                _Dense(weight, bias, self.integers),
                _Dense(*pair(f"{at}.attention.output.dense"), self.integers),
                pair(f"{at}.LayerNorm"),
                _Dense(*pair(f"{at}.intermediate.dense"), self.integers),
                _Dense(*pair(f"{at}.output.dense"), self.integers, _GELU_FLOOR),
            )
            self._layers.append(layer)
        self._words = take("embeddings.word_embeddings.weight") * _UNMASKED
        self._last_norm = pair("encoder.emb_layer_norm_after")
        # Each release of transformers has its own name for the rates, but all end alike. They were
        # rounded in training, so they are computed only where none are stored.
        stored = [tensors[name].float() for name in sorted(tensors) if name.endswith(".inv_freq")]
        rates = stored[0] if stored else checkpoint.rope_theta ** -(torch.arange(half) / half)
        angles = torch.outer(torch.arange(max(checkpoint.context, len(_SAMPLE)) + 2.0), rates)
        self._turns = torch.polar(torch.ones_like(angles), angles)[:, None, None].to(self.device)

    def __call__(self, sequence: str) -> NDArray[np.float32]:
        """A vector for each residue of a sequence that fits the model's context."""
        tokens, heads, tiny = self._tokens, self._checkpoint.heads, self._checkpoint.epsilon
        letters = (tokens.get(letter, tokens["X"]) for letter in sequence)
        with torch.inference_mode():
            x = self._words[[tokens["<cls>"], *letters, tokens["<eos>"]]]
            count, width = x.shape
            for layer in self._layers:
                y = layer.attend(functional.layer_norm(x, (width,), *layer.first_norm, tiny))
                turning = torch.view_as_complex(y.view(count, 3, heads, -1, 2)[:, :2])
                turning.mul_(self._turns[:count])
                query, key, value = y.view(1, count, 3, heads, -1).permute(2, 0, 3, 1, 4)
                y = functional.scaled_dot_product_attention(query, key, value)
                x += layer.merge(y.transpose(1, 2).reshape(count, width))
                y = layer.widen(functional.layer_norm(x, (width,), *layer.second_norm, tiny))
                x += layer.narrow(functional.gelu(y))
            x = functional.layer_norm(x, (width,), *self._last_norm, tiny)
            return np.asarray(x[1:-1].cpu().numpy())

    @contextmanager
    def workers(self, threads: int) -> Iterator[Callable[..., Iterator[Any]]]:
        """A `map` that gives each core a sequence of its own, or a GPU one at a time."""
        count = threads if self.device == "cpu" else 1
        with _one_thread():
            pool = ThreadPoolExecutor(count, initializer=torch.set_num_threads, initargs=(1,))
            try:
                yield pool.map
            finally:
                pool.shutdown(cancel_futures=True)


@contextmanager
def _one_thread() -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)
