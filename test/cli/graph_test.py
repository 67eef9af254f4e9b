"""`graph` from the outside: its flags, its schemas, its exit statuses and its limits."""

import contextlib
import json
import os
import resource
import subprocess
import sys
import tempfile
import termios
import unittest
from pathlib import Path

import jsonschema

BINARY = sys.argv.pop(1)
SAMPLES = Path("samples/graphs")
MIB = 1 << 20
HAS_SANITIZER = b"__asan_init" in Path(BINARY).read_bytes()


def validate(name, document):
    jsonschema.validate(document,
                        json.loads(Path(f"schemas/{name}.schema.json").read_text("utf-8")))


def cap_memory():
    if not HAS_SANITIZER:
        resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))


def graph(*arguments, text=None):
    return subprocess.run([BINARY, "graph", *arguments], input=text, capture_output=True,
                          encoding="utf-8", preexec_fn=cap_memory)


def in_window(columns, *arguments):
    leader, follower = os.openpty()
    termios.tcsetwinsize(follower, (24, columns))
    with subprocess.Popen([BINARY, "graph", *arguments], stdout=follower,
                          env={**os.environ, "NO_COLOR": "1"}):
        os.close(follower)
        text = b""
        # Reading a terminal whose other end has closed is an error, not an end of file.
        with contextlib.suppress(OSError), open(leader, "rb", buffering=0) as terminal:
            while piece := terminal.read(4096):
                text += piece
    return text.decode()


def result(*arguments, text=None):
    parsed = json.loads(graph(*arguments, "--format", "json", text=text).stdout)
    validate("graph-result", parsed)
    return parsed


def chain(length, first="t0"):
    ops = [{"op": "relu", "inputs": [f"t{i}" if i else first], "outputs": [f"t{i + 1}"]}
           for i in range(length)]
    return json.dumps({"mesh": [2], "tensors": {"t0": {"shape": [4], "dims_mapping": [0]}},
                       "ops": ops[::-1]})


class GraphTest(unittest.TestCase):
    def test_samples_and_their_results_fit_the_schemas(self):
        files = [file for file in SAMPLES.glob("*.json") if "golden" not in file.name]
        self.assertGreater(len(files), 5)
        for file in files:
            validate("plan" if ".plan." in file.name else "graph", json.loads(file.read_text()))
            self.assertEqual(result(file, "--backward", "--why", "*")["unsupported"], [])
            self.assertIn("outputs", result(file, "--list"))

    def test_every_sample_verifies_forward_and_backward(self):
        for file in SAMPLES.glob("*.json"):
            if "golden" in file.name:
                continue
            sample = json.loads(file.read_text())
            is_plan = "model" in sample
            plan = {**(sample if is_plan else {}), "backward": True}
            model = SAMPLES / sample["model"] if is_plan else file
            done = subprocess.run([BINARY, "verify", model, "--plan", "-"], input=json.dumps(plan),
                                  capture_output=True, encoding="utf-8")
            self.assertTrue(done.stdout.startswith("sound"), f"{file}: {done.stdout}{done.stderr}")

    def test_llama_plans_send_what_megatron_does(self):
        for plan, mebibytes in [("tp", 192), ("sp", 192), ("fsdp", 244)]:
            totals = result(SAMPLES / "llama.json", "--plan",
                            SAMPLES / f"llama-{plan}.plan.json")["totals"]
            self.assertEqual(totals["bytes"], mebibytes * MIB)

    def test_a_collective_names_the_annotations_that_conflict(self):
        why, = result(SAMPLES / "llama-sp.plan.json", "--why", "attn_in")["why"]
        gather, = why["collectives"]
        self.assertEqual((gather["from"]["annotation"], gather["to"]["annotation"]),
                         ("x", "q_proj.weight"))

    def test_why_takes_an_operator(self):
        why, = result(SAMPLES / "llama-tp.plan.json", "--why", "attn_residual")["why"]
        self.assertEqual(why["operator"], "attn_residual")
        self.assertEqual([each["tensor"] for each in why["collectives"]], ["attn_out"])

    def test_strict_fails_on_a_warning(self):
        self.assertEqual(graph(SAMPLES / "llama-tp.plan.json", "--strict").returncode, 0)
        self.assertEqual(graph(SAMPLES / "llama-tp16.plan.json", "--strict").returncode, 1)

    def test_eager_says_what_the_search_would_send(self):
        found = result(SAMPLES / "llama-sp.plan.json", "--eager", "--by", "module")
        self.assertEqual(found["searched"]["bytes"], 192 * MIB)
        self.assertEqual(sum(each["bytes"] for each in found["modules"]), found["totals"]["bytes"])

    def test_a_summary_keeps_within_the_window(self):
        for columns in (60, 80, 110):
            text = in_window(columns, SAMPLES / "llama-fsdp.plan.json", "--backward")
            self.assertIn("reduce_scatter", text)
            self.assertLessEqual(max(map(len, text.splitlines())), columns)

    def test_a_deep_pipeline_keeps_within_the_window_and_names_its_layers(self):
        config = json.loads(Path("samples/training/llama-70b.config.json").read_text("utf-8"))
        with tempfile.TemporaryDirectory() as folder:
            model = Path(folder, "config.json")
            model.write_text(json.dumps({**config, "num_hidden_layers": 16}))
            job = (model, "--mesh", "pp=8,fsdp=2,tp=2", "--batch", "2", "--sequence", "512",
                   "--train", "--machine", "h100")
            for columns in (60, 80, 120):
                summary = in_window(columns, *job)
                self.assertRegex(summary, r"\[0-15\].*q_proj")
                text = summary + in_window(columns, *job, "--why-memory")
                self.assertLessEqual(max(map(len, text.splitlines())), columns)

    def test_budgets_decide_the_exit_status(self):
        mlp = SAMPLES / "mlp.json"
        self.assertEqual(graph(mlp, "--max-bytes", "96MiB").returncode, 0)
        self.assertEqual(graph(mlp, "--max-bytes", str(96 * MIB - 1)).returncode, 1)
        self.assertEqual(graph(mlp, "--max-memory", "56MiB").returncode, 1)
        self.assertEqual(graph(mlp, "--max-memory", "plenty").returncode, 2)

    def test_an_error_is_placed_in_the_file_that_has_it(self):
        for plan in ['{"shard": {"w3": [-1]}}', '{"sizes": {"batch": 4}}']:
            done = graph(SAMPLES / "mlp.json", "--plan", "-", text=plan)
            self.assertEqual(done.returncode, 2)
            self.assertTrue(done.stderr.startswith("<stdin>:1:"), done.stderr)
        done = graph("-", "--plan", SAMPLES / "llama-tp.plan.json", text=chain(1, "ghost"))
        self.assertTrue(done.stderr.startswith("<stdin>:1:"), done.stderr)

    def test_the_report_never_replaces_the_model(self):
        with tempfile.TemporaryDirectory() as folder:
            model, report = Path(folder, "model.json"), Path(folder, "report.html")
            model.write_text(chain(2))
            self.assertEqual(graph(model, "--html", model).returncode, 2)
            self.assertEqual(graph(model, "--html", report).returncode, 0)
            self.assertIn("<html", report.read_text("utf-8"))

    def test_a_long_chain_runs_and_a_long_cycle_is_refused(self):
        found = result("-", "--backward", "--tensors", "t0@GRAD", text=chain(100_000))
        self.assertEqual(found["tensors"][0]["dims_mapping"], [0])
        self.assertIn("cycle", graph("-", text=chain(100_000, "t100000")).stderr)


unittest.main()
