#!/usr/bin/env python3
"""Prints the graph of LAYERS Llama 3 8B layers, data and tensor parallel on dp=2, tp=4.

With `unlike` after the number, each has a feed-forward width of its own, so that none repeats.
"""

import json
import sys
from typing import Any

BATCH, SEQUENCE, WIDTH, HIDDEN, HEADS, KV_HEADS, HEAD = 8, 2048, 4096, 14336, 32, 8, 128
Mapping = list[int | str]
COLUMNS: Mapping = [-1, "tp"]
ROWS: Mapping = ["tp", -1]
tensors: dict[str, Any] = {}
ops: list[dict[str, Any]] = []


def given(name: str, shape: list[int], mapping: Mapping | None = None, dtype: str = "bfloat16",
          **fields: bool) -> str:
    tensors[name] = {"shape": shape, "dtype": dtype,
                     "dims_mapping": mapping or [-1] * len(shape), **fields}
    return name


def apply(op: str, *inputs: str, **attrs: Any) -> str:
    output = f"{op}_{len(ops)}"
    ops.append({"op": op, "inputs": inputs, "outputs": [output], "attrs": attrs})
    return output


def project(x: str, name: str, shape: list[int], mapping: Mapping) -> str:
    return apply("matmul", x, given(name, shape, mapping, parameter=True))


def rms_norm(x: str, name: str) -> str:
    """Spelled out in float32, as a tracer sees it."""
    wide = apply("cast", x, dtype="float32")
    mean = apply("mean", apply("multiply", wide, wide), axis=[-1], keepdim=True)
    scaled = apply("multiply", wide, apply("rsqrt", apply("scale", mean, bias=1e-5)))
    weight = given(name, [WIDTH], parameter=True)
    return apply("multiply", weight, apply("cast", scaled, dtype="bfloat16"))


def rotate(x: str) -> str:
    low, high = (apply("slice", x, axes=[3], starts=[start], ends=[start + HEAD // 2])
                 for start in (0, HEAD // 2))
    turned = apply("concat", apply("scale", high, scale=-1), low, axis=-1)
    return apply("add", apply("multiply", x, "cos"), apply("multiply", turned, "sin"))


def repeat(x: str) -> str:
    copies = apply("expand", apply("unsqueeze", x, axis=[2]),
                   shape=[BATCH, KV_HEADS, HEADS // KV_HEADS, SEQUENCE, HEAD])
    return apply("reshape", copies, shape=[BATCH, HEADS, SEQUENCE, HEAD])


def attention(x: str, layer: str) -> str:
    def heads(name: str, count: int) -> str:
        flat = project(x, f"{layer}.{name}", [WIDTH, count * HEAD], COLUMNS)
        split = apply("reshape", flat, shape=[BATCH, SEQUENCE, count, HEAD])
        return apply("transpose", split, perm=[0, 2, 1, 3])

    q, k, v = heads("q", HEADS), heads("k", KV_HEADS), heads("v", KV_HEADS)
    keys = apply("transpose", repeat(rotate(k)), perm=[0, 1, 3, 2])
    scores = apply("scale", apply("matmul", rotate(q), keys), scale=HEAD**-0.5)
    weights = apply("softmax", apply("where", "mask", scores, "masked"), axis=-1)
    mixed = apply("transpose", apply("matmul", weights, repeat(v)), perm=[0, 2, 1, 3])
    merged = apply("reshape", mixed, shape=[BATCH, SEQUENCE, WIDTH])
    return project(merged, f"{layer}.o", [WIDTH, WIDTH], ROWS)


def feed_forward(x: str, layer: str, hidden: int) -> str:
    gate, up = (project(x, f"{layer}.{name}", [WIDTH, hidden], COLUMNS) for name in ("gate", "up"))
    gated = apply("multiply", apply("silu", gate), up)
    return project(gated, f"{layer}.down", [hidden, WIDTH], ROWS)


def main(layers: int, unlike: bool) -> None:
    x = given("x", [BATCH, SEQUENCE, WIDTH], ["dp", -1, -1])
    given("cos", [SEQUENCE, HEAD])
    given("sin", [SEQUENCE, HEAD])
    given("mask", [SEQUENCE, SEQUENCE], dtype="bool")
    given("masked", [])
    for index in range(layers):
        layer, hidden = f"layers.{index}", HIDDEN + (HEAD * index if unlike else 0)
        x = apply("add", x, attention(rms_norm(x, f"{layer}.attention_norm"), layer))
        x = apply("add", x, feed_forward(rms_norm(x, f"{layer}.ffn_norm"), layer, hidden))
    mesh = {"shape": [2, 4], "dim_names": ["dp", "tp"]}
    print(json.dumps({"mesh": mesh, "tensors": tensors, "ops": ops, "outputs": [x]}))


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2:] == ["unlike"])
