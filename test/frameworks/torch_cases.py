"""Runs the emitted PyTorch: on a fake process group for its collectives, on gloo for its sums."""

import json
import math
import multiprocessing
import os
import sys
import warnings
from collections import Counter
from dataclasses import dataclass, replace
from functools import partialmethod

import torch
import torch.distributed as dist
from torch.distributed.tensor import DTensor, Replicate, Shard
from torch.distributed.tensor.experimental import register_sharding
from torch.testing._internal.distributed.fake_pg import FakeStore
from torch.utils._python_dispatch import TorchDispatchMode

from common import SAMPLES, bytes_by, compare, plan_on
from torch_models import Config, ExportedBlocks, ExportedConfig, NativeGraph

MOST_PROCESSES = 4
aten = torch.ops.aten
torch.set_num_threads(1)
warnings.simplefilter("ignore")
# Tracing is what could go wrong with the emitted code; making kernels would only take long.
torch.nn.Module.compile = partialmethod(torch.nn.Module.compile, backend="aot_eager")


# DTensor splits the attention kernels of GPUs by heads, and has no rule for that of the CPU.
@register_sharding(aten._scaled_dot_product_flash_attention_for_cpu.default)
def split_attention(*args, **kwargs):
    return [([each] * 2, [each] * 3 + [None] * (len(args) - 3)) for each in (Replicate(), Shard(1))]


@register_sharding(aten._scaled_dot_product_flash_attention_for_cpu_backward.default)
def split_attention_gradient(*args, **kwargs):
    return [([each] * 3, [each] * 6 + [None] * (len(args) - 6)) for each in (Replicate(), Shard(1))]


@dataclass
class Case:
    name: str
    model: object
    plan: dict
    differs: str | None = None
    on_meta: bool = False

    @property
    def devices(self):
        return math.prod(self.plan["mesh"]["shape"])

    @property
    def micro_batches(self):
        return self.plan.get("train", {}).get("micro_batches", 1)

    def size_of(self, name):
        return self.plan["mesh"]["shape"][self.plan["mesh"]["dim_names"].index(name)]

    def dims_in(self, *roles):
        given = self.plan.get("roles", {})
        return [name for name in self.plan["mesh"]["dim_names"]
                if set(roles) & set(given.get(name, ()))]


def step(name, model, mesh, differs=None, more=None, **train):
    return Case(name, model, plan_on(mesh, train=train, **model.sizes, **more or {}), differs)


def sample(name, role):
    plan = json.loads((SAMPLES / f"graphs/llama-{name}.plan.json").read_text("utf-8"))
    plan["mesh"]["shape"] = [2, 2]
    return Case(f"graph, llama-{name}.plan.json", NativeGraph(),
                {**plan, "roles": {"dp": [role]}, "train": {}})


DP, FSDP, TP, SP = (2, "data"), (2, "fsdp"), (2, "tensor"), (2, "tensor", "sequence")
MIXED = {"stored": "float32", "compute": "bfloat16", "reduce": "float32"}
LLAMA, BLOCKS = Config("llama"), ExportedBlocks()
MIXTRAL = Config("mixtral", num_local_experts=4, num_experts_per_tok=2)
GPT2 = Config("gpt2", n_inner=128, tie_word_embeddings=True, activation_function="gelu_new",
              attn_pdrop=0, embd_pdrop=0, resid_pdrop=0)
PAIRS = {"modules": {"[qkv]": "colwise", "up": "colwise", "o": "rowwise", "down": "rowwise"}}
TP_PLAN = {"modules": {"*_proj": "colwise", "o_proj": "rowwise", "down_proj": "rowwise",
                       "lm_head": "colwise_gather_output"}}
CASES = [
    step("llama, ddp, 2 micro-batches", LLAMA, {"dp": (4, "data")}, micro_batches=2),
    step("llama, ddp, mixed precision", LLAMA, {"dp": DP}, **MIXED),
    step("llama, fsdp, mixed precision", LLAMA, {"fsdp": (4, "fsdp")}, **MIXED),
    step("llama, fsdp, kept gathered", LLAMA, {"fsdp": FSDP}, regather=False),
    step("llama, hsdp, 2 micro-batches", LLAMA, {"dp": DP, "fsdp": FSDP}, micro_batches=2),
    step("llama, tp", LLAMA, {"tp": (4, "tensor")}),
    step("llama, tp, sequence", LLAMA, {"tp": SP}),
    step("llama, tp outside dp", LLAMA, {"tp": TP, "dp": DP}, micro_batches=2),
    step("llama, hsdp, tp, sequence, mixed precision", LLAMA, {"dp": DP, "fsdp": FSDP, "tp": SP},
         **MIXED),
    replace(step("llama, fsdp, tp, built on the meta device", LLAMA, {"fsdp": FSDP, "tp": SP}),
            on_meta=True),
    step("llama, two fsdp dims round tp", LLAMA, {"a": FSDP, "tp": TP, "b": FSDP}),
    step("llama, fsdp, tp, sequence, full recompute", LLAMA, {"fsdp": FSDP, "tp": SP},
         recompute="full"),
    step("llama, tp, sequence, selective recompute", LLAMA, {"tp": SP}, recompute="selective"),
    step("llama, tp, tied table", Config("llama", tie_word_embeddings=True), {"tp": SP}),
    step("llama, tp, frozen attention", LLAMA, {"dp": DP, "tp": TP},
         more={"requires_grad": {"*.self_attn.*.weight": False}}),
    step("llama, tp, sequence, compiled", LLAMA, {"tp": SP}, "gathers it again", fused=True),
    step("llama, ZeRO-1", LLAMA, {"dp": DP}, "state is not split", shard_optimizer=True),
    step("llama, context", LLAMA, {"cp": (2, "context")}, "does not split the sequence"),
    step("qwen2, tp, sequence", Config("qwen2"), {"tp": SP}),
    step("qwen3, fsdp, tp", Config("qwen3"), {"fsdp": FSDP, "tp": TP}),
    step("phi3, tp", Config("phi3"), {"tp": TP}, "no sections"),
    step("gpt2, fsdp", GPT2, {"fsdp": FSDP}),
    step("gpt2, tp", GPT2, {"tp": TP}, "no sections"),
    step("mixtral, fsdp", MIXTRAL, {"fsdp": FSDP}),
    step("mixtral, expert", MIXTRAL, {"ep": (2, "expert")}, "no expert parallelism"),
    step("exported llama, fsdp, tp_plan", ExportedConfig("llama"), {"fsdp": FSDP, "tp": TP},
         more=TP_PLAN),
    step("exported blocks, tp", BLOCKS, {"tp": TP}, more=PAIRS),
    step("exported blocks, fsdp, tp, sequence", BLOCKS, {"fsdp": FSDP, "tp": SP}, more=PAIRS),
    step("exported blocks, tp by its role", BLOCKS, {"dp": DP, "tp": TP}),
    step("exported blocks, pipeline, fsdp", BLOCKS, {"pp": (2, "pipeline"), "fsdp": FSDP},
         micro_batches=4),
    step("exported blocks, pipeline, fsdp, no regathering", BLOCKS,
         {"pp": (2, "pipeline"), "fsdp": FSDP}, micro_batches=4, regather=False),
    step("exported blocks, interleaved pipeline", BLOCKS, {"pp": (2, "pipeline")},
         micro_batches=4, virtual_stages=2),
    step("exported blocks, pipeline, 1 micro-batch", BLOCKS, {"pp": (2, "pipeline")}),
    sample("tp", "data"),
    sample("sp", "data"),
    sample("fsdp", "fsdp"),
]


class Traffic(TorchDispatchMode):
    """What rank 0 sends in the ring model, by kind and by the mesh dims of its peers."""

    # By operator: the kind, which argument is sent, and its multiple for n devices.
    KINDS = {
        "all_gather_into_tensor": ("all_gather", 0, lambda n: n - 1),
        "_allgather_base_": ("all_gather", 1, lambda n: n - 1),
        "reduce_scatter_tensor": ("reduce_scatter", 0, lambda n: (n - 1) / n),
        "_reduce_scatter_base_": ("reduce_scatter", 1, lambda n: (n - 1) / n),
        "all_reduce": ("all_reduce", 0, lambda n: 2 * (n - 1) / n),
        "send": ("collective_permute", 0, lambda n: 1),
        "broadcast_": ("broadcast", 0, lambda n: 1),
        "allreduce_": ("all_reduce", 0, lambda n: 2 * (n - 1) / n),
    }

    def __init__(self, shape):
        super().__init__()
        self.shape, self.sent = shape, Counter()

    @classmethod
    def ignore_compile_internals(cls):
        """Otherwise nothing is compiled under this mode."""
        return True

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        if any(issubclass(each, DTensor) for each in types):
            return NotImplemented
        name = op.overloadpacket.__name__
        if "c10d" in op.namespace and name not in ("wait_tensor", "_wrap_tensor_autograd", "recv_"):
            self.count(*self.KINDS[name], args)
        return op(*args, **kwargs or {})

    def count(self, kind, position, multiple, args):
        boxed = [each for each in args if isinstance(each, torch.ScriptObject)]
        group = (dist.ProcessGroup.unbox(boxed[0]) if boxed
                 else dist.distributed_c10d._resolve_process_group(args[-1]))
        ranks = dist.get_process_group_ranks(group)
        places = torch.unravel_index(torch.tensor(ranks), self.shape)
        dims = tuple(dim for dim, along in enumerate(places) if along.any())
        tensors = args[position] if isinstance(args[position], list) else [args[position]]
        if dims:
            self.sent[kind, dims] += round(sum(t.nbytes for t in tensors) * multiple(len(ranks)))


def reduce_bucket(group, bucket):
    """DDP's own all-reduce wants a result, which a fake group does not give."""
    dist.all_reduce(bucket.buffer(), group=group)
    done = torch.futures.Future()
    done.set_result(bucket.buffer())
    return done


def part_of(tensor, pieces, index):
    if tensor.shape[0] == 1:
        return tensor
    return tensor.detach().chunk(pieces)[index].requires_grad_(tensor.requires_grad)


def replica_inputs(case, inputs, mesh):
    for name in case.dims_in("data", "fsdp", "expert"):
        inputs = {key: part_of(tensor, mesh[name].size(), mesh[name].get_local_rank())
                  for key, tensor in inputs.items()}
    return inputs


def run_step(case, code, model, mesh, inputs):
    count = case.micro_batches
    for index in range(count):
        piece = {name: part_of(tensor, count, index) for name, tensor in inputs.items()}
        if hasattr(code, "shard_input"):
            piece = {name: code.shard_input(name, tensor, mesh) for name, tensor in piece.items()}
        with code.running(model, **{"last": index == count - 1} if count > 1 else {}):
            (case.model.loss(model, piece) / count).backward()


def pipeline_of(code, build, mesh, inputs):
    """This rank's stages, and a function that runs a step."""
    parts = []
    for names in code.STAGES[mesh["pp"].get_local_rank()::mesh["pp"].size()]:
        part = build()
        for key in [key for key in part.layers if f"layers.{key}" not in names]:
            del part.layers[key]
        parts.append(code.parallelize(part, mesh))
    schedule = code.make_schedule(parts, mesh, torch.device("cpu"), lambda y, _: y.square().mean())

    def run():
        with code.running(parts):
            schedule.step(*[inputs["x"]] if mesh["pp"].get_local_rank() == 0 else [],
                          target=inputs["x"])
    return parts, run


def join_gloo(case, rank, folder, purpose):
    """gloo prints a line for each group that it makes, so only Python keeps standard output."""
    sys.stdout = open(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    dist.init_process_group("gloo", f"file://{folder}/{purpose}{CASES.index(case)}", rank=rank,
                            world_size=case.devices)


def in_processes(count, work):
    """Whether `work(rank)` is true in each. DTensor's caches outlive a process group, so no
    process has two."""
    fork = multiprocessing.get_context("fork").Process
    processes = [fork(target=lambda rank=rank: sys.exit(not work(rank))) for rank in range(count)]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    return not any(process.exitcode for process in processes)


def check_collectives(case, shardlens):
    path = case.model.save(shardlens.folder)
    code, unexpressed = shardlens.emitted(path, case.plan, "torch")
    line = math.prod(case.size_of(name) for name in case.dims_in("pipeline"))
    ours = bytes_by((each for each in shardlens.graph(path, case.plan)["collectives"]
                     if each.get("stage", 0) % line == 0),
                    lambda each: (each["kind"], tuple(sorted(each["mesh_dims"]))))
    with torch.device("meta" if case.on_meta else "cpu"):
        whole = case.model.build()

    def pipeline_agrees(rank):
        """Stages learn their shapes from one another, in a first step on real processes."""
        join_gloo(case, rank, shardlens.folder, "collectives")
        mesh = code.make_mesh("cpu")
        inputs = replica_inputs(case, case.model.inputs(), mesh)
        _, run = pipeline_of(code, case.model.build, mesh, inputs)
        run()
        with Traffic(case.plan["mesh"]["shape"]) as traffic:
            run()
        dist.barrier()
        return rank > 0 or compare(case.name, ours, traffic.sent, unexpressed, case.differs)

    def agrees(rank):
        dist.init_process_group("fake", rank=rank, world_size=case.devices, store=FakeStore())
        mesh = code.make_mesh("cpu")
        model = code.parallelize(whole, mesh)
        if case.on_meta:
            model.to_empty(device="cpu")
        if isinstance(model, torch.nn.parallel.DistributedDataParallel):
            model.register_comm_hook(model.process_group, reduce_bucket)
        inputs = replica_inputs(case, case.model.inputs(), mesh)
        with Traffic(case.plan["mesh"]["shape"]) as traffic:
            run_step(case, code, model, mesh, inputs)
        return compare(case.name, ours, traffic.sent, unexpressed, case.differs)
    return in_processes(case.devices, pipeline_agrees) if line > 1 else in_processes(1, agrees)


def gradient_error(case, code):
    """The largest error in a parameter's gradient, as a share of that gradient."""
    def build():
        torch.manual_seed(0)
        return case.model.build()

    whole, mesh = build(), code.make_mesh("cpu")
    inputs = case.model.inputs()
    case.model.loss(whole, inputs).backward()
    inputs = replica_inputs(case, inputs, mesh)
    if case.dims_in("pipeline"):
        parts, run = pipeline_of(code, build, mesh, inputs)
        run()
    else:
        parts = [code.parallelize(build(), mesh)]
        run_step(case, code, parts[0], mesh, inputs)
    right = {name: parameter.grad for name, parameter in whole.named_parameters()}
    floor = max(gradient.norm() for gradient in right.values()) / 100
    found = []
    for name, parameter in (each for part in parts for each in part.named_parameters()):
        if parameter.requires_grad:
            gradient, wanted = parameter.grad, right[name.removeprefix("module.")]
            gradient = gradient.full_tensor() if isinstance(gradient, DTensor) else gradient
            found.append(float((gradient - wanted).norm() / max(wanted.norm(), floor)))
    # As on GPUs, the optimiser takes all parameters in one call, so their meshes must agree.
    torch.optim.AdamW([each for part in parts for each in part.parameters()], foreach=True).step()
    worst = torch.tensor(found).nan_to_num(math.inf).max()
    dist.all_reduce(worst, dist.ReduceOp.MAX)
    return float(worst)


def check_gradients(case, shardlens):
    if case.devices > MOST_PROCESSES or case.on_meta:
        return None
    code, _ = shardlens.emitted(case.model.save(shardlens.folder), case.plan, "torch")
    limit = 0.05 if case.plan["train"].get("compute") == "bfloat16" else 1e-4
    case.model.build()  # So that transformers imports the model once.

    def is_right(rank):
        join_gloo(case, rank, shardlens.folder, "gradients")
        error = gradient_error(case, code)
        if rank == 0:
            print(f"{case.name:44} {error:8.1e} ", "right" if error < limit else "FAILS",
                  flush=True)
        return error < limit
    return in_processes(case.devices, is_right)
