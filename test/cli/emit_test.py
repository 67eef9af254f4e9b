"""`--emit`: what each target is given, what it is refused, and that names stay text.

test/frameworks runs the same code in PyTorch and JAX themselves.
"""

import json
import subprocess
import sys
import tempfile
import tomllib
import unittest
from pathlib import Path
from unittest import mock

import jsonschema

BINARY = Path(sys.argv.pop(1)).resolve()
SCHEMA = json.loads(Path("schemas/emit-result.schema.json").read_text("utf-8"))
LLAMA = {"model_type": "llama", "dtype": "bfloat16", "vocab_size": 64, "hidden_size": 32,
         "intermediate_size": 48, "num_hidden_layers": 4, "num_attention_heads": 4,
         "num_key_value_heads": 2, "max_position_embeddings": 16}
MIXTRAL = LLAMA | {"model_type": "mixtral", "num_local_experts": 4, "num_experts_per_tok": 2}
PP, DP, FSDP, CP, EP = ([2, role] for role in ("pipeline", "data", "fsdp", "context", "expert"))
TP, SP = [2, "tensor"], [2, "tensor", "sequence"]
TITAN = {"stored": "float32", "compute": "bfloat16", "reduce": "float32"}
MEGATRON = {"master": "float32", "reduce": "float32", "fused": True}
SEARCHED = {"batch": 8, "sequence": 16, "machine": "h100",
            "train": {"micro_batches": 1, "recompute": "none"}}
# Each would end a string or a comment, or be run, in Python, TOML or bash.
ODD_NAMES = ["it's", 'a"b', "'\"", "ends\\", "a\\n", "a\nraise SystemExit(3)\nexit 3\n", "a\rb=1",
             "'''\"\"\"", "$(exit 3)`exit 3`", "a\0\x1b[2J\u2028\u202e", "coding: utf-7", "名{x}"]
FRAMEWORK_MODULES = """torch torch.distributed.device_mesh torch.distributed.fsdp torch.nn.parallel
    torch.distributed.pipelining torch.distributed.tensor torch.distributed.tensor.experimental
    torch.distributed.tensor.parallel torch.utils.checkpoint jax jax.sharding numpy paddle
    paddle.distributed""".split()


def plan_on(mesh, **train):
    """`mesh` gives each mesh dim's size and then its roles."""
    return {"mesh": {"shape": [size for size, *_ in mesh.values()], "dim_names": list(mesh)},
            "roles": {name: roles for name, (_, *roles) in mesh.items() if roles},
            "batch": 32, "sequence": 16, "train": train}


def call(name, *arguments, **keywords):
    return (name, *arguments, *keywords.items())


def run_python(text):
    """Its globals. The calls that tables are made of give tuples, as `call` does."""
    modules = {name: mock.MagicMock() for name in FRAMEWORK_MODULES}
    modules["paddle"].distributed = modules["paddle.distributed"]
    for module in modules.values():
        for name in ["Shard", "Replicate", "ColwiseParallel", "RowwiseParallel", "SequenceParallel",
                     "PartitionSpec", "Mesh", "ProcessMesh", "DeviceMesh", "init_device_mesh"]:
            setattr(module, name, lambda *a, name=name, **k: call(name, *a, **k))
    names = {}
    with mock.patch.dict(sys.modules, modules):
        exec(compile(text.encode(), "emitted.py", "exec"), names)
    return names


def run_bash(text):
    """Megatron's flags, each with its value or True."""
    done = subprocess.run(["bash", "-eu"], input=text + 'printf "%s\\n" "${PLAN_ARGS[@]}"',
                          capture_output=True, text=True, check=True)
    assert not done.stderr, done.stderr
    flags = [each.split() for each in ("\n" + done.stdout).split("\n--")[1:]]
    return {flag: value[0] if value else True for flag, *value in flags}


class EmitTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def run_with(self, status, model, plan, *flags, command="graph"):
        for name, document in [("model.json", model), ("plan.json", plan)]:
            (self.folder / name).write_text(json.dumps(document))
        done = subprocess.run([BINARY, command, "model.json", "--plan", "plan.json", *flags],
                              cwd=self.folder, capture_output=True, encoding="utf-8")
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        return done

    def emit(self, target, plan, model=LLAMA):
        """What the text comes to when it is run or parsed, and its differences as one string."""
        done = self.run_with(0, model, plan, "--emit", target, "--format", "json")
        result = json.loads(done.stdout)
        jsonschema.validate(result, SCHEMA)
        self.assertTrue(result["text"].replace("\n", "").isprintable())
        read = {"torchtitan": tomllib.loads, "megatron": run_bash}.get(target, run_python)
        return read(result["text"]), "\n".join(result["unexpressed"])

    def assert_has(self, found, wanted):
        self.assertEqual({key: found.get(key) for key in wanted}, wanted)

    def test_torch_styles_follow_the_plan(self):
        code, unexpressed = self.emit("torch", plan_on({"fsdp": FSDP, "tp": SP}, **TITAN))
        self.assertEqual(unexpressed, "")
        self.assertEqual(code["make_mesh"](), call("init_device_mesh", "cuda", (2, 2),
                                                   mesh_dim_names=("fsdp", "tp")))
        self.assert_has(code["STYLES"], {
            "model.layers.*.mlp.up_proj": call("ColwiseParallel", use_local_output=False),
            "model.layers.*.mlp.down_proj": call("RowwiseParallel", output_layouts=("Shard", 1),
                                                 use_local_output=False),
            "model.norm": call("SequenceParallel")})

    def test_torch_shards_each_layer_and_then_the_model(self):
        code, _ = self.emit("torch", plan_on({"fsdp": FSDP}))
        model = mock.MagicMock()
        model.named_modules.return_value = [(f"model.layers.{i}", i) for i in range(4)]
        code["parallelize"](model, {"fsdp": "mesh"})
        self.assertEqual(code["fully_shard"].call_args_list, [
            mock.call(each, reshard_after_forward=each is not model, mesh="mesh")
            for each in [0, 1, 2, 3, model]])
        model.named_modules.return_value = [("blocks.0", 0)]
        self.assertRaisesRegex(KeyError, "model.layers", code["parallelize"], model, {})

    def test_a_star_stands_only_for_layers_that_agree(self):
        name = "model.layers.{}.mlp.up_proj.weight".format
        code, _ = self.emit("jax", plan_on({"fsdp": FSDP}) | {"shard": {name(2): [-1, "fsdp"]}})
        specs = code["SPECS"]
        self.assertIn("model.layers.*.mlp.down_proj.weight", specs)
        self.assertEqual([specs[code["key_in"](specs, name(i))][1:] for i in (1, 2)],
                         [("fsdp", None), (None, "fsdp")])

    def test_jax_and_paddle_keep_the_order_of_two_splits(self):
        plan = plan_on({"fsdp": FSDP, "tp": TP})
        name = "model.layers.*.mlp.up_proj.weight"
        self.assertEqual(self.emit("jax", plan)[0]["SPECS"][name][1:], (("tp", "fsdp"), None))
        # Paddle's Linear has its output features on dim 1.
        self.assertEqual(self.emit("paddle", plan)[0]["PARAMETERS"][name],
                         [call("Shard", 1, shard_order=1), call("Shard", 1, shard_order=0)])

    def test_sections(self):
        plan, model = plan_on({"tp": TP}), LLAMA | {"model_type": "phi3"}
        code, unexpressed = self.emit("paddle", plan, model)
        self.assertEqual(code["PARAMETERS"]["model.layers.*.mlp.gate_up_proj.weight"],
                         [call("Shard", 1, split_factor=2)])
        self.assertRegex(unexpressed, "only equal sections.*qkv_proj")
        for target in ["torch", "jax"]:
            self.assertIn("no sections", self.emit(target, plan, model)[1])

    def test_torchtitan(self):
        plan = plan_on({"pp": PP, "dp": DP, "fsdp": FSDP, "tp": SP}, micro_batches=4,
                       virtual_stages=2, recompute="selective", **TITAN)
        settings, _ = self.emit("torchtitan", plan)
        self.assert_has(settings["training"], {"local_batch_size": 8, "global_batch_size": 32,
                                               "seq_len": 16, "dtype": "float32"})
        self.assert_has(settings["parallelism"], {
            "data_parallel_replicate_degree": 2, "data_parallel_shard_degree": 2,
            "tensor_parallel_degree": 2, "pipeline_parallel_degree": 2,
            "pipeline_parallel_schedule": "Interleaved1F1B", "pipeline_parallel_microbatch_size": 2,
            "module_fqns_per_model_part": [["tok_embeddings", "layers.0"], ["layers.1"],
                                           ["layers.2"], ["layers.3", "norm", "output"]]})
        self.assertEqual(settings["activation_checkpoint"],
                         {"mode": "selective", "selective_ac_option": "op"})

    def test_torchtitan_takes_its_experts_out_of_the_sharded_replicas(self):
        plan = plan_on({"fsdp": FSDP, "ep": EP}, micro_batches=2, **TITAN)
        settings, _ = self.emit("torchtitan", plan, MIXTRAL)
        self.assert_has(settings["parallelism"],
                        {"data_parallel_shard_degree": 4, "expert_parallel_degree": 2})
        self.assertEqual(settings["training"]["local_batch_size"], 4)

    def test_megatron(self):
        plan = plan_on({"pp": PP, "dp": DP, "tp": SP}, micro_batches=4, virtual_stages=2,
                       shard_optimizer=True, recompute="attention", **MEGATRON)
        flags, unexpressed = self.emit("megatron", plan)
        self.assertEqual(unexpressed, "")
        self.assert_has(flags, {
            "tensor-model-parallel-size": "2", "sequence-parallel": True, "bf16": True,
            "pipeline-model-parallel-size": "2", "num-virtual-stages-per-pipeline-rank": "2",
            "micro-batch-size": "4", "global-batch-size": "32", "seq-length": "16",
            "use-distributed-optimizer": True, "recompute-granularity": "selective",
            "recompute-method": None, "grad-reduce-in-bf16": None, "use-tp-pp-dp-mapping": None})

    def test_megatron_has_the_plans_order_and_stages(self):
        flags, _ = self.emit("megatron", plan_on({"dp": DP, "pp": PP}, micro_batches=2),
                             LLAMA | {"num_hidden_layers": 5})
        self.assertTrue(flags["use-tp-pp-dp-mapping"])
        self.assertIn(flags["pipeline-model-parallel-layout"], ["Et*3|t*2,L", "Et*2|t*3,L"])

    def test_each_says_what_it_cannot_express(self):
        for target, words, mesh, train in [
                ("torch", "state is not split", {"dp": DP}, {"shard_optimizer": True}),
                ("torch", "does not split the sequence", {"cp": CP}, {}),
                ("torch", "does not cut the model", {"pp": PP}, {}),
                ("jax", "cannot say which stage", {"pp": PP}, {}),
                ("jax", "2 micro-batches", {"dp": DP}, {"micro_batches": 2}),
                ("paddle", "schedule nothing", {"pp": PP}, {}),
                ("torchtitan", "always splits the sequence", {"fsdp": FSDP, "tp": TP}, TITAN),
                ("torchtitan", "orders its devices", {"tp": SP, "fsdp": FSDP}, TITAN),
                ("megatron", "recomputes whole layers", {"dp": DP}, {"recompute": "selective"}),
                ("megatron", "master copy", {"dp": DP}, TITAN)]:
            with self.subTest(words):
                self.assertIn(words, self.emit(target, plan_on(mesh, **train))[1])

    def test_strict_fails_on_a_difference_and_still_prints(self):
        flags = ["--emit", "torch", "--strict"]
        self.run_with(0, LLAMA, plan_on({"dp": DP}), *flags)
        done = self.run_with(1, LLAMA, plan_on({"dp": DP}, shard_optimizer=True), *flags)
        self.assertIn("# Where this is not the plan:\n# - The optimiser's state", done.stdout)

    def test_what_cannot_start_is_refused(self):
        for target, words, model, plan in [
                ("torch", "cannot route tokens", MIXTRAL, plan_on({"tp": TP})),
                ("torchtitan", "cannot combine DDP", LLAMA, plan_on({"dp": DP, "tp": SP})),
                ("torchtitan", "2 key/value heads", LLAMA, plan_on({"tp": [4, "tensor"]})),
                ("torchtitan", "micro_batches 2 or more", LLAMA, plan_on({"pp": PP})),
                ("megatron", "not go with a pipeline", LLAMA, plan_on({"pp": PP, "fsdp": FSDP})),
                ("megatron", "in float16", MIXTRAL, plan_on({"ep": EP}, compute="float16")),
                ("megatron", "needs a role", LLAMA, plan_on({"x": [2]})),
                ("megatron", "--train", LLAMA, plan_on({"dp": DP}) | {"train": False})]:
            with self.subTest(words):
                done = self.run_with(2, model, plan, "--emit", target)
                self.assertIn(words, done.stderr)
                self.assertEqual(done.stdout, "")
        for flags in [["--emit", "keras"], ["--emit", "jax", "--why", "loss"],
                      ["--emit", "jax", "--against", "plan.json"]]:
            self.assertIn("--emit", self.run_with(2, LLAMA, {}, *flags).stderr)

    def test_plan_emits_what_it_picks(self):
        flags = ["--devices", "2", "--mesh", "tp=1,pp=1,cp=1", "--pick", "2"]
        picked = json.loads(self.run_with(0, LLAMA, SEARCHED, *flags, command="plan").stdout)
        self.assertEqual(
            self.run_with(0, LLAMA, SEARCHED, *flags, "--emit", "jax", command="plan").stdout,
            self.run_with(0, LLAMA, picked, "--emit", "jax").stdout)

    def test_plan_passes_over_what_the_target_refuses(self):
        flags = ["--devices", "4", "--mesh", "tp=2,pp=1,cp=1", "--emit", "torchtitan"]
        self.run_with(2, LLAMA, SEARCHED, *flags, "--pick", "1", command="plan")
        done = self.run_with(0, LLAMA, SEARCHED, *flags, command="plan")
        self.assertIn("the best that torchtitan can start", done.stderr)
        self.assertEqual(tomllib.loads(done.stdout)["parallelism"]["data_parallel_shard_degree"], 2)

    def test_names_stay_text_in_python(self):
        for odd in ODD_NAMES:
            x, weight, sums, dim = (f"{odd}{part}" for part in ("", ".weight", ".sums", ".dim"))
            graph = {
                "mesh": {"shape": [2], "dim_names": [dim]},
                "tensors": {x: {"shape": [4, 8], "dims_mapping": [-1, 0]},
                            weight: {"shape": [8, 8], "dims_mapping": [-1, 0], "parameter": True}},
                "ops": [{"op": "matmul", "inputs": [x, weight], "outputs": [sums],
                         "attrs": {"transpose_y": True}, "source": odd},
                        {"op": "tanh", "inputs": [sums], "outputs": ["y"]}]}
            with self.subTest(odd):
                torch, jax, paddle = (self.emit(target, {"roles": {dim: "tensor"}}, graph)[0]
                                      for target in ("torch", "jax", "paddle"))
                self.assertEqual([list(torch["STYLES"]), list(torch["INPUTS"])], [[odd], [x]])
                self.assertEqual(torch["make_mesh"]()[-1], ("mesh_dim_names", (dim,)))
                self.assertEqual(jax["SPECS"][weight], ("PartitionSpec", None, dim))
                self.assertIn(sums, jax["ACTIVATIONS"])
                self.assertEqual(jax["make_mesh"]()[-1], (dim,))
                self.assertEqual(list(paddle["PARAMETERS"]), [weight])
                self.assertEqual(paddle["make_mesh"]()[-1], ("dim_names", [dim]))

    def test_names_stay_in_comments(self):
        def settings(target, name):
            return self.emit(target, plan_on({"fsdp": FSDP, name: CP}))
        for target in ["torchtitan", "megatron"]:
            plain, _ = settings(target, "cp")
            # Together they are long enough to be wrapped.
            for odd in ["".join(ODD_NAMES), "\\" * 120]:
                found, unexpressed = settings(target, odd)
                self.assertEqual(found, plain)
                self.assertIn(odd, unexpressed)


if __name__ == "__main__":
    unittest.main()
