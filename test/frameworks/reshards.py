#!/usr/bin/env python3
"""Prints the comparison of docs/reshard.md: test/frameworks/reshards.py BINARY

It needs torch and jax. No pair of layouts is left out for its result.
"""

import json
import random
import subprocess
import sys
import tempfile
from itertools import permutations, product
from pathlib import Path

import jax
import torch
import torch.distributed as dist
from torch.distributed.tensor import DTensor, Replicate, Shard, init_device_mesh
from torch.distributed.tensor._redistribute import _gen_transform_infos
from torch.testing._internal.distributed.fake_pg import FakeStore

BINARY = sys.argv[1]
SHAPE, PAIRS_ON_A_MESH = (48, 48, 48), 120
jax.config.update("jax_num_cpu_devices", 8)
dist.init_process_group("fake", rank=0, world_size=8, store=FakeStore())


def shardlens(*arguments, text=None):
    done = subprocess.run([BINARY, *arguments, "--format", "json"], input=text, text=True,
                          stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout)


def mapping_of(layout):
    """A layout has, for each mesh dim, the tensor dim that it splits or None."""
    return [[by for by, split in enumerate(layout) if split == dim] for dim in range(len(SHAPE))]


def sent_by_us(sizes, pair):
    start, end = ({"dims_mapping": [dims or -1 for dims in mapping_of(each)]} for each in pair)
    request = {"mesh": sizes, "shape": SHAPE, "from": start, "to": end}
    return shardlens("reshard", "--verify", text=json.dumps(request))["bytes"]


def sent_by_dtensor(sizes, pair):
    """Its steps are priced and not run, since on CPUs it gathers in place of an all-to-all."""
    mesh = init_device_mesh("cpu", sizes)
    whole = DTensor.from_local(torch.empty(SHAPE), mesh, [Replicate()] * len(sizes))
    start, end = (whole.redistribute(mesh, [Replicate() if dim is None else Shard(dim)
                                            for dim in layout]) for layout in pair)
    held, sent = start.to_local().nbytes, 0
    for step in _gen_transform_infos(start._spec, end._spec):
        devices, (before, after) = sizes[step.mesh_dim], step.src_dst_placements
        if before.is_shard() and before != after:
            sent += held * (devices - 1) // (devices if after.is_shard() else 1)
        held = held * (devices if before.is_shard() else 1) // (devices if after.is_shard() else 1)
    assert held == end.to_local().nbytes
    return sent


def sent_by_xla(sizes, pair):
    names = "abc"[:len(sizes)]
    mesh = jax.make_mesh(sizes, tuple(names), (jax.sharding.AxisType.Auto,) * len(sizes))
    start, end = (jax.NamedSharding(mesh, jax.P(*(tuple(names[by] for by in dims) or None
                                                  for dims in mapping_of(layout))))
                  for layout in pair)
    lowered = jax.jit(lambda x: x, out_shardings=end).lower(
        jax.ShapeDtypeStruct(SHAPE, "float32", sharding=start))
    with tempfile.TemporaryDirectory() as folder:
        program, compiled = Path(folder, "program.mlir"), Path(folder, "compiled.hlo")
        program.write_text(lowered.as_text())
        compiled.write_text(lowered.compile().as_text())
        observed = shardlens("graph", program, "--observed", compiled)["observed"]
    return sum(collective["bytes"] for collective in observed)


cases = []
for shape in [(2, 4), (2, 2, 2)]:
    pairs = list(permutations(product([None, *range(len(SHAPE))], repeat=len(shape)), 2))
    cases += [(shape, pair) for pair in random.Random(1).sample(pairs, PAIRS_ON_A_MESH)]
ours = [sent_by_us(*case) for case in cases]
print("| against | pairs where we send less | the same | more | our bytes, as a share of its |")
print("| --- " * 5 + "|")
for name, sent_by in [("DTensor", sent_by_dtensor), ("XLA", sent_by_xla)]:
    theirs = [sent_by(*case) for case in cases]
    signs = [(a > b) - (a < b) for a, b in zip(ours, theirs)]
    print("|", " | ".join(map(str, [name, *map(signs.count, (-1, 0, 1))])),
          f"| {sum(ours) / sum(theirs):.0%} |")
    for case, a, b in zip(cases, ours, theirs):
        if a > b:
            print(f"{name} sends {b} where we send {a}: {case}", file=sys.stderr)
