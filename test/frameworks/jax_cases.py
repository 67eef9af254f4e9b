"""Compiles functions with the emitted shardings and constraints, for eight CPU devices."""

import json
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import NamedSharding

from common import SAMPLES, bytes_by, compare, plan_on

jax.config.update("jax_num_cpu_devices", 8)
BATCH, WIDTH, HEADS = 8, 64, 8
# Where StableHLO's name for an operator is not that of JAX's primitive.
PRIMITIVES = {"multiply": "mul", "subtract": "sub", "divide": "div", "maximum": "max"}


def mlp(params, x):
    for layer in params["layers"]:
        hidden = jnp.tanh(x @ layer["up"])
        x = x + hidden @ layer["down"]
    return x


def transformer(params, x):
    for layer in params["layers"]:
        q, k, v = (jnp.tensordot(x, layer[name], 1) for name in "qkv")
        scores = jax.nn.softmax(jnp.einsum("bshd,bthd->bhst", q, k))
        mixed = jnp.einsum("bhst,bthd->bshd", scores, v)
        x = x + jnp.tensordot(mixed, layer["o"], 2)
        x = mlp({"layers": [layer]}, x)
    return x


def sgd(model):
    def step(params, x):
        gradients = jax.grad(lambda params: jnp.square(model(params, x)).mean())(params)
        return jax.tree.map(lambda weight, gradient: weight - gradient / 8, params, gradients)
    return step


def arguments(attends, sequence):
    random = np.random.default_rng(0)
    shapes = {"up": (WIDTH, 4 * WIDTH), "down": (4 * WIDTH, WIDTH)}
    if attends:
        shapes |= {name: (WIDTH, HEADS, 8) for name in "qkv"} | {"o": (HEADS, 8, WIDTH)}
    layers = [{name: random.standard_normal(shape, "float32") / 16
               for name, shape in shapes.items()} for _ in range(2)]
    return {"layers": layers}, random.standard_normal((BATCH, sequence, WIDTH), "float32")


@dataclass
class Case:
    name: str
    function: object
    attends: bool
    plan: dict
    differs: str | None = None
    sequence: int = 32

    def compile(self, shardlens):
        """The model's file, what the code cannot express, and the function under that code."""
        params, x = arguments(self.attends, self.sequence)
        path = shardlens.folder / "f.mlir"
        path.write_text(jax.jit(self.function).lower(params, x).as_text(debug_info=True))
        code, unexpressed = shardlens.emitted(path, self.plan, "jax")
        function = with_constraints(self.function, getattr(code, "CONSTRAINTS", []),
                                    code.make_mesh())
        right = jax.jit(self.function)(params, x)
        return path, unexpressed, checked(code, function, params, x, "result", right)


@dataclass
class SampleCase:
    """A model that did not come from JAX: its tensors go by dotted names, and by constrain()."""

    name: str
    differs = None
    plan = plan_on({"dp": (2,), "tp": (4,)}, shard={"y": ["dp"]})

    def compile(self, shardlens):
        graph = json.loads((SAMPLES / "graphs/small-mlp.json").read_text("utf-8"))
        graph["tensors"]["x"]["shape"][0] = BATCH  # JAX has no uneven shards.
        path = shardlens.folder / "graph.json"
        path.write_text(json.dumps(graph))
        code, unexpressed = shardlens.emitted(path, self.plan, "jax")

        def function(params, x, constrain=partial(code.constrain, code.make_mesh())):
            return x + constrain("b", jnp.tanh(x @ params["w1"]) @ params["w2"])
        random = partial(np.random.default_rng(0).standard_normal, dtype="float32")
        params, x = {"w1": random((8, 12)), "w2": random((12, 8))}, random((BATCH, 8))
        right = function(params, x, lambda _, value: value)
        return path, unexpressed, checked(code, function, params, x, "y", right)


def checked(code, function, params, x, result, right):
    """It is compiled with the code's shardings, and must give the `right` numbers."""
    shardings = partial(code.shardings, code.make_mesh())
    compiled = jax.jit(function, in_shardings=(shardings(params, "params"), shardings(x, "x")),
                       out_shardings=shardings(right, result)).lower(params, x).compile()
    jax.tree.map(partial(np.testing.assert_allclose, atol=1e-4), compiled(params, x), right)
    return compiled


def pinned(mesh, x, result=None, **weights):
    """The result is laid out as `result` or, if it is the updated parameters, as those are."""
    shard = {"x": x} | ({} if result is None else {"result": result})
    for tree in ["params"] + ["result"] * (result is None):
        shard |= {f"{tree}['layers'][*]['{name}']": pin for name, pin in weights.items()}
    return plan_on({name: (size,) for name, size in mesh.items()}, shard=shard)


MESH = {"dp": 2, "tp": 4}
PAIR = {"up": [-1, "tp"], "down": ["tp"]}
BY_HEADS = PAIR | {name: [-1, "tp"] for name in "qkv"} | {"o": ["tp"]}
FSDP = pinned({"dp": 8}, ["dp"], up=["dp"], down=["dp"])
CASES = [
    Case("mlp, tp", mlp, False, pinned(MESH, ["dp"], ["dp"], **PAIR)),
    Case("mlp, tp, sequence", mlp, False, pinned(MESH, ["dp", "tp"], ["dp", "tp"], **PAIR)),
    Case("mlp, both by columns", mlp, False,
         pinned(MESH, ["dp"], ["dp"], up=[-1, "tp"], down=[-1, "tp"])),
    Case("mlp, two mesh dims on one dim", mlp, False,
         pinned(MESH, [], [], up=[-1, ["tp", "dp"]], down=[["tp", "dp"]])),
    Case("mlp step, dp", sgd(mlp), False, pinned({"dp": 8}, ["dp"], up=[], down=[])),
    Case("mlp step, dp, tp", sgd(mlp), False, pinned(MESH, ["dp"], **PAIR)),
    Case("mlp step, fsdp", sgd(mlp), False, FSDP, sequence=256),
    # With so few tokens it is cheaper to move one layer's activations than its weights.
    Case("mlp step, fsdp, few tokens", sgd(mlp), False, FSDP, "several layouts"),
    Case("mlp step, fsdp, tp", sgd(mlp), False,
         pinned(MESH, ["dp"], up=["dp", "tp"], down=["tp", "dp"])),
    Case("transformer, tp", transformer, True, pinned(MESH, ["dp"], ["dp"], **BY_HEADS)),
    Case("transformer, tp, sequence", transformer, True,
         pinned(MESH, ["dp", "tp"], ["dp", "tp"], **BY_HEADS)),
    Case("transformer step, dp, tp", sgd(transformer), True, pinned(MESH, ["dp"], **BY_HEADS),
         "adds up partial sums", sequence=4),
    SampleCase("graph, small-mlp.json"),
]


def with_constraints(function, constraints, mesh):
    """Puts each constraint where a reader would: on that line, at that operator and shape."""
    def constrained(value, equation, side):
        frame = jax._src.source_info_util.user_frame(equation.source_info.traceback)
        here = (f"{Path(frame.file_name).name}:{frame.start_line}", side, equation.primitive.name,
                jnp.shape(value))
        specs = [spec for line, what, shape, spec in constraints
                 for wanted, _, op in [what.split()]
                 if (line, wanted, PRIMITIVES.get(op, op), shape) == here]
        if len(specs) != 1:
            return value
        return jax.lax.with_sharding_constraint(value, NamedSharding(mesh, specs[0]))

    def run(*args):
        closed, shapes = jax.make_jaxpr(function, return_shape=True)(*args)
        values = dict(zip(closed.jaxpr.constvars + closed.jaxpr.invars,
                          closed.consts + jax.tree.leaves(args)))
        for equation in closed.jaxpr.eqns:
            operands = [constrained(each.val if hasattr(each, "val") else values[each], equation,
                                    "operand") for each in equation.invars]
            result = equation.primitive.bind(*operands, **equation.params)
            values[equation.outvars[0]] = constrained(result, equation, "result")
        return jax.tree.unflatten(jax.tree.structure(shapes), map(values.get, closed.jaxpr.outvars))
    return run


def check_collectives(case, shardlens):
    program, unexpressed, compiled = case.compile(shardlens)
    compiled_text = shardlens.folder / "f.hlo"
    compiled_text.write_text(compiled.as_text())
    result = shardlens.graph(program, case.plan, "--observed", compiled_text)
    sizes = case.plan["mesh"]["shape"]
    for each in result["collectives"]:
        each["devices"] = int(np.prod([sizes[dim] for dim in each["mesh_dims"]]))
        # On CPUs, XLA writes a reduce-scatter as an all-reduce and a slice.
        if each["kind"] == "reduce_scatter":
            each.update(kind="all_reduce", bytes=2 * each["bytes"])
    ours, theirs = (bytes_by(result[side], lambda each: (each["kind"], each["devices"]))
                    for side in ("collectives", "observed"))
    return compare(case.name, ours, theirs, unexpressed, case.differs)
