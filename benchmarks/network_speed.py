"""Time the default network beside the same one written plainly in PyTorch, on the CPU.

    python benchmarks/network_speed.py qian-sejnowski:train
    python benchmarks/network_speed.py cullpdb --records 500

Both train the flagship's network with the design, step size and number of threads that `refine`
would use, and the two are first shown to give the same scores from the same weights. With
`--no-rules` both leave out the theory, and so all that is recurrent.
"""

import time
from dataclasses import replace

import click
import numpy as np
import torch
from timing import best
from torch import nn
from torch.nn import functional

import rulelang
from rulelang.data import observed
from rulelang.learning.network import layers, units
from rulelang.learning.network.ensemble import vocabularies
from rulelang.learning.network.examples import Examples
from rulelang.learning.network.network import FLOOR, Network, Pass
from rulelang.learning.network.recipes import recipe
from rulelang.learning.network.training import Trainer, fit_together, prepare, probabilities


def parameter(array):
    return nn.Parameter(torch.tensor(np.array(array)))


class Rules(nn.Module):
    """The circuit on padded (record, position) tensors. Only a cycle is in the time loop."""

    def __init__(self, circuit, weights, frame):
        super().__init__()
        self.weights, self.stages = parameter(weights), circuit.stages.tolist()
        self.units, self.links = circuit.units.tolist(), circuit.links.tolist()
        self.factors = circuit.factors.astype(float).tolist()
        self.slots, self.tables = torch.tensor(frame.slots).long(), frame.tables.tolist()

    def unit(self, row, weights, read):
        kind, first, last, slot = self.units[row][:4]
        if kind == units.SUM:
            return sum(
                self.factors[k] * weights[weight] * read(source, offset, weights[outside])
                for k, (source, offset, weight, outside) in enumerate(self.links[first:last], first)
            )
        a, b = (read(self.links[k][0], 0, None) for k in (first, last - 1))
        if kind == units.SIGMOID:
            return torch.sigmoid(weights[slot] * a)
        return a * b if kind == units.PRODUCT else (a > 0).float()

    def forward(self, codes, mask):
        values, weights, length = {0: mask.float()}, self.weights.unbind(), codes.shape[1]

        def shifted(x, offset):
            return functional.pad(x, (-offset, offset))

        def along(source, offset, outside):
            x = values[source]
            return torch.where(shifted(mask, offset), shifted(x, offset), outside) if offset else x

        for first, last, direction in self.stages:
            if direction:
                values |= self.cycle(range(first, last), direction, values, weights, mask)
            for row in range(max(first, 1), last) if not direction else ():
                if self.units[row][0] == units.GATHER:
                    values[row] = self.weights[self.slots[self.tables[row] + codes]]
                else:
                    values[row] = self.unit(row, weights, along) + torch.zeros(length)
        return values

    def cycle(self, rows, direction, values, weights, mask):
        length, inside = mask.shape[1], mask.unbind(1)
        steps = {row: [None] * length for row in rows}
        for row in rows:
            for source, *_ in self.links[self.units[row][1] : self.units[row][2]]:
                if source not in steps:
                    steps[source] = values[source].unbind(1)
        for t in range(length)[::direction]:

            def here(source, offset, outside, t=t):
                if not offset:
                    return steps[source][t]
                if not 0 <= t + offset < length:
                    return outside.expand(len(mask))
                return torch.where(inside[t + offset], steps[source][t + offset], outside)

            for row in rows:
                steps[row][t] = self.unit(row, weights, here)
        return {row: torch.stack(steps[row], 1) for row in rows}


class Twin(nn.Module):
    def __init__(self, network, weights, frame, dropout):
        super().__init__()
        self.network, named = network, network.views(weights)
        self.rules = Rules(network.circuit, named["rules"], frame)
        self.named = nn.ParameterDict({k.replace(".", "_"): parameter(v) for k, v in named.items()})
        self.norms, self.dropout = torch.tensor(network.norms), nn.Dropout(dropout)
        self.convolutions = nn.ModuleList()
        for k, (taps, dilation) in enumerate(network.design.layers):
            kernel = named[f"layer{k}"].reshape(taps, -1, network.design.width).transpose(2, 1, 0)
            layer = nn.Conv1d(*kernel.shape[1::-1], taps, padding="same", dilation=dilation)
            layer.weight = parameter(kernel.copy())
            layer.bias = parameter(named[f"layer{k}.bias"])
            self.convolutions.append(layer)

    def forward(self, codes, ids, mask):
        network, named, scores = self.network, self.named, 0
        x = functional.embedding(ids, named["symbols"]) + named["first_bias"]
        if network.design.rules:
            values = self.rules(codes, mask)
            read = torch.stack([values[row] for row in network.feature_taps[:, 0]], 2)
            read = ((read - self.norms[0]) * self.norms[1]).clamp(-layers.CLIP, layers.CLIP)
            x = x + read @ named["features"]
            for gain, rows in zip(named["gains"], network.choices, strict=True):
                chances = torch.stack([values[row] for row in rows], 2)
                scores = scores + gain * torch.log(chances.clamp(min=0) + FLOOR)
        x, inside = self.dropout(x).transpose(1, 2), mask[:, None]
        for k, convolution in enumerate(self.convolutions):
            x = x * inside
            z = convolution(x)
            if k in network.design.pooled:
                z = z + (x.sum(2) / inside.sum(2) @ named[f"layer{k}_pool"])[:, :, None]
            z = self.dropout(torch.relu(z))
            x = x + z if x.shape == z.shape else z
        return scores + x.transpose(1, 2) @ named["output"] + named["output_bias"]


def padded(examples, pieces):
    batch = examples.take(pieces)
    lengths = examples.lengths[pieces].tolist()
    columns = batch.frame.codes[0], batch.ids[0], examples.targets[batch.origins] + 1
    codes, ids, targets = (
        nn.utils.rnn.pad_sequence(torch.tensor(c).long().split(lengths), True) for c in columns
    )
    return codes, ids, ids > 0, targets - 1


@click.command(help=__doc__.splitlines()[0])
@click.argument("data")
@click.option("--records", type=int, help="Time only this many of the records.")
@click.option("--threads", default=1, show_default=True)
@click.option("--repeats", default=2, show_default=True)
@click.option("--no-rules", is_flag=True)
def main(data, records, threads, repeats, no_rules):
    theory = rulelang.load("chou_fasman")
    program, batch = theory.program, rulelang.read(data, theory=theory)
    design, schedule = recipe(
        "no-rules" if no_rules else "default", program, batch, batch.positions
    )
    schedule = replace(schedule, epochs=1)
    batch = batch.records(0, min(records or len(batch), len(batch)))
    network = Network(program, design, vocabularies(program, batch))
    examples = Examples(network, batch, observed(batch, program), 4096)
    start, pieces = prepare(network, examples), np.arange(len(examples))
    torch.set_num_threads(threads)

    def our_epoch():
        """Threads train a member each, so an epoch's time is shared among that many."""
        trainers = [Trainer(network, schedule, examples, start, seed) for seed in range(threads)]
        fit_together(trainers, [(pieces, pieces[:0])] * threads, threads)
        return trainers[0].best

    weights = our_epoch()
    twin = Twin(network, weights, examples.frame, schedule.dropout).eval()
    codes, ids, mask, _ = padded(examples, pieces[:4])
    ours = Pass(network, weights).forward(examples.take(pieces[:4])).T
    gap = np.abs(twin(codes, ids, mask)[mask].detach().numpy() - ours).max()
    assert gap < 1e-3, gap
    print(f"{network.size:,} weights, {batch.positions:,} positions; scores differ by {gap:.0e}")

    # PyTorch is given its batches ready made, and of like length, so that it pads little.
    by_length = np.argsort(examples.lengths)
    steps = [padded(examples, each) for each in examples.batches(by_length, schedule.batch)]
    chunks = [
        padded(examples, each) for each in examples.batches(by_length, 2048 if no_rules else 20_000)
    ]
    optimizer = torch.optim.AdamW(twin.parameters(), schedule.rate, fused=True)

    def their_epoch():
        twin.train()
        for *inputs, targets in steps:
            optimizer.zero_grad()
            scores = twin(*inputs).flatten(0, 1)
            functional.cross_entropy(scores, targets.flatten(), ignore_index=-1).backward()
            optimizer.step()

    @torch.inference_mode()
    def their_prediction():
        twin.eval()
        return [twin(*inputs).softmax(2) for *inputs, _ in chunks]

    def our_prediction():
        return probabilities(network, [weights], examples, threads=threads)

    clock = time.process_time if threads == 1 else time.perf_counter
    for title, mine, theirs, share in (
        ("epoch", our_epoch, their_epoch, threads),
        ("prediction", our_prediction, their_prediction, 1),
    ):
        a, b = best(mine, repeats + 1, clock) / share, best(theirs, repeats, clock)
        print(f"{title:<10}  rulelang {a:.3f} s  PyTorch {b:.3f} s  {b / a:.1f}x")


if __name__ == "__main__":
    main()
