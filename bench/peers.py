"""Asks PyTorch's DTensor and JAX what the benchmarks ask shardlens. Needs torch and jax,
and transformers for --export.

Neither gets real devices or data: the mesh is dp=2, tp=4 of fake ones, and tensors are only shapes.
"""

import argparse
import os
import sys
import time
from importlib import import_module, metadata
from pathlib import Path
from typing import Any

SHAPE, RESHAPED = (8, 2048, 4096), (8, 2048, 32, 128)
BATCH, SEQUENCE, WIDTH = SHAPE
HIDDEN, HEADS, KV_HEADS, HEAD = 14336, 32, 8, 128
Array = Any

os.environ["JAX_PLATFORMS"] = "cpu"
os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=8"


def reshape_in_dtensor() -> None:
    torch, dtensor = import_module("torch"), import_module("torch.distributed.tensor")
    store = import_module("torch.testing._internal.distributed.fake_pg").FakeStore()
    torch.distributed.init_process_group("fake", rank=0, world_size=8, store=store)
    mesh, split = dtensor.init_device_mesh("cpu", (2, 4)), (dtensor.Shard(0), dtensor.Shard(2))
    shard = torch.empty(BATCH // 2, SEQUENCE, WIDTH // 4, device="meta")
    if dtensor.DTensor.from_local(shard, mesh, split).reshape(RESHAPED).placements != split:
        sys.exit("DTensor gave another answer.")


class JaxMesh:
    def __init__(self, axis_type: str) -> None:
        self.jax = import_module("jax")
        kind = getattr(self.jax.sharding.AxisType, axis_type)
        self.mesh = self.jax.make_mesh((2, 4), ("dp", "tp"), axis_types=(kind,) * 2)

    def tensor(self, shape: tuple[int, ...], *spec: str | None) -> Array:
        sharding = self.jax.NamedSharding(self.mesh, self.jax.P(*spec))
        return self.jax.ShapeDtypeStruct(shape, "bfloat16", sharding=sharding)


def reshape_in_jax(axis_type: str) -> None:
    """Automatic axes are settled by the compiler, and explicit ones while tracing."""
    on = JaxMesh(axis_type)
    reshape, x = on.jax.jit(lambda x: x.reshape(RESHAPED)), on.tensor(SHAPE, "dp", None, "tp")
    with on.jax.set_mesh(on.mesh):
        found = (reshape.lower(x).compile().output_shardings if axis_type == "Auto"
                 else on.jax.eval_shape(lambda x: x.reshape(RESHAPED), x).sharding)
    if tuple(found.spec)[:3] != ("dp", None, "tp"):
        sys.exit("JAX gave another answer.")


def llama_layer(x: Array, weights: dict[str, Array], cos: Array, sin: Array) -> Array:
    jax, jnp = import_module("jax"), import_module("jax.numpy")

    def normed(name: str) -> Array:
        wide = x.astype("float32")
        scale = jax.lax.rsqrt(jnp.mean(wide**2, axis=-1, keepdims=True) + 1e-5)
        return (wide * scale).astype(x.dtype) * weights[name]

    def heads(flat: Array, rotated: bool) -> Array:
        split = flat.reshape(BATCH, SEQUENCE, -1, HEAD).transpose(0, 2, 1, 3)
        if rotated:
            low, high = jnp.split(split, 2, axis=-1)
            split = split * cos + jnp.concatenate([-high, low], axis=-1) * sin
        return jnp.repeat(split, HEADS // split.shape[1], axis=1)

    entering = normed("attention_norm")
    q, k, v = (heads(entering @ weights[name], name != "v") for name in ("q", "k", "v"))
    scores = jnp.einsum("bhqd,bhkd->bhqk", q, k) * HEAD**-0.5
    attention = jax.nn.softmax(jnp.where(jnp.tri(SEQUENCE, dtype=bool), scores, -jnp.inf))
    x += (attention @ v).transpose(0, 2, 1, 3).reshape(SHAPE) @ weights["o"]
    entering = normed("ffn_norm")
    gated = jax.nn.silu(entering @ weights["gate"]) * (entering @ weights["up"])
    return x + gated @ weights["down"]


def print_llama(layers: int) -> None:
    """The model of llama_graph.py, as StableHLO."""
    on = JaxMesh("Auto")
    columns = {"q": WIDTH, "k": KV_HEADS * HEAD, "v": KV_HEADS * HEAD, "gate": HIDDEN, "up": HIDDEN}
    layer = {name: on.tensor((WIDTH, size), None, "tp") for name, size in columns.items()}
    layer |= {"o": on.tensor((WIDTH, WIDTH), "tp"), "down": on.tensor((HIDDEN, WIDTH), "tp"),
              "attention_norm": on.tensor((WIDTH,)), "ffn_norm": on.tensor((WIDTH,))}

    def llama(params: list[dict[str, Array]], x: Array, cos: Array, sin: Array) -> Array:
        for weights in params:
            x = llama_layer(x, weights, cos, sin)
        return x

    angles = on.tensor((SEQUENCE, HEAD))
    lowered = on.jax.jit(llama).lower([layer] * layers, on.tensor(SHAPE, "dp"), angles, angles)
    print(lowered.as_text(debug_info=True))


def export_llama(config: Path, archive: Path) -> None:
    """The model of a config.json with its loss, as torch.export saves it."""
    torch, transformers = import_module("torch"), import_module("transformers")
    with torch.device("meta"):
        settings = transformers.LlamaConfig.from_json_file(config)
        model = transformers.LlamaForCausalLM(settings).to(torch.bfloat16)
        tokens, labels = (torch.empty(BATCH, SEQUENCE, dtype=torch.int64) for _ in range(2))
    inputs = {"input_ids": tokens, "labels": labels, "use_cache": False}
    torch.export.save(torch.export.export(model, (), inputs), archive)


def print_shardy_seconds(path: Path) -> None:
    """Parsing the file and propagating, without Python's start. It gives no collectives."""
    ir, passes = import_module("jaxlib.mlir.ir"), import_module("jaxlib.mlir.passmanager")
    with import_module("jax._src.interpreters.mlir").make_ir_context():
        started = time.perf_counter()
        module = ir.Module.parse(path.read_text(encoding="utf-8"))
        passes.PassManager.parse("builtin.module(sdy-propagation-pipeline)").run(module.operation)
        seconds = time.perf_counter() - started
        if "sdy.sharding_per_value" not in str(module):
            sys.exit("Shardy propagated nothing.")
    print(seconds)


parser = argparse.ArgumentParser(description=__doc__)
task = parser.add_mutually_exclusive_group(required=True)
task.add_argument("--reshape", choices=["DTensor", "Auto", "Explicit"], help="answer one question")
task.add_argument("--llama", type=int, metavar="LAYERS", help="print a Llama's StableHLO")
task.add_argument("--shardy", type=Path, metavar="FILE", help="print Shardy's seconds on a file")
task.add_argument("--export", type=Path, nargs=2, metavar=("CONFIG", "PT2"), help="export a Llama")
task.add_argument("--versions", action="store_true")
args = parser.parse_args()
if args.reshape == "DTensor":
    reshape_in_dtensor()
elif args.reshape:
    reshape_in_jax(args.reshape)
elif args.llama:
    print_llama(args.llama)
elif args.export:
    export_llama(*args.export)
elif args.shardy:
    print_shardy_seconds(args.shardy)
else:
    print("; ".join(f"{name} {metadata.version(name)}" for name in ("torch", "jax")))
sys.stdout.flush()
# The answer is out; unloading the frameworks is no part of the time to it.
os._exit(0)
