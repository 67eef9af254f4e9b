"""`plan`, as a user runs it."""

import json
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import jsonschema

BINARY = Path(sys.argv.pop(1)).resolve()
SCHEMAS = {name: json.loads(Path(f"schemas/{name}.schema.json").read_text("utf-8"))
           for name in ("plan", "plan-result")}
CONFIG = {"model_type": "llama", "dtype": "bfloat16", "vocab_size": 32000, "hidden_size": 2048,
          "intermediate_size": 5632, "num_attention_heads": 16, "num_hidden_layers": 2}
SIZES = ["--batch", "2", "--sequence", "512"]
FEW = {"roles": {"dp": "fsdp", "tp": "tensor"}, "train": {"recompute": "none", "regather": True}}


class PlanTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.config = self.write("config.json", CONFIG)
        self.job = [self.config, "--devices", "2", *SIZES, "--plan", self.write("few.json", FEW)]

    def write(self, name, document):
        (self.folder / name).write_text(json.dumps(document))
        return self.folder / name

    def run_with(self, status, *arguments):
        done = subprocess.run([BINARY, *arguments], capture_output=True, text=True)
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        return done

    def search(self, status, *arguments):
        found = json.loads(self.run_with(status, "plan", *arguments, "--format", "json").stdout)
        jsonschema.validate(found, SCHEMAS["plan-result"])
        for rated in found["plans"]:
            jsonschema.validate(rated["plan"], SCHEMAS["plan"])
        return found

    def totals_under(self, model, plan):
        done = self.run_with(0, "graph", model, "--plan", self.write("picked.json", plan),
                             "--format", "json")
        return json.loads(done.stdout)["totals"]

    def test_a_picked_plan_has_the_same_totals_under_graph(self):
        second = self.search(0, *self.job)["plans"][1]
        picked = self.run_with(0, "plan", *self.job, "--pick", "2")
        self.assertEqual(json.loads(picked.stdout), second["plan"])
        self.assertIn("No --machine was given", picked.stderr)
        self.assertEqual(self.totals_under(self.config, second["plan"]), second["totals"])

    def test_the_page_changes_no_result_and_replaces_nothing_else(self):
        page = self.folder / "plans.html"
        self.assertEqual(self.search(0, *self.job, "--html", page), self.search(0, *self.job))
        self.assertEqual(self.run_with(0, "plan", *self.job, "--html", "-").stdout,
                         page.read_text("utf-8"))
        self.assertIn("would overwrite",
                      self.run_with(2, "plan", *self.job, "--html", self.config).stderr)
        self.assertIn("cannot both",
                      self.run_with(2, "plan", *self.job, "--html", "-", "--pick", "1").stderr)

    def test_other_kinds_of_model(self):
        for model, devices in [("samples/torch/mlp.pt2", "2"), ("samples/graphs/mlp.json", "8")]:
            with self.subTest(model):
                best = self.search(0, model, "--devices", devices, "--top", "1")["plans"][0]
                self.assertEqual(self.totals_under(model, best["plan"]), best["totals"])

    def test_a_jax_program_trains_the_arguments_that_the_plan_names(self):
        job = ["samples/jax/block.mlir", "--devices", "4", "--top", "1"]
        self.assertIn('"requires_grad"', self.run_with(2, "plan", *job).stderr)
        learnt = self.write("learnt.json", {"requires_grad": {"params*": True}})
        best = self.search(0, *job, "--plan", learnt)["plans"][0]
        self.assertEqual(best["totals"]["parameters"], 2 * 2048 * 8192)
        self.assertEqual(self.totals_under(job[0], best["plan"]), best["totals"])

    def test_when_nothing_fits_the_advice_holds(self):
        small = self.write("small.json", {"name": "h100", "memory": 2e9})
        found = self.search(1, *self.job, "--machine", small)
        self.assertEqual(found["plans"], [])
        self.assertGreater(found["nearest"]["needed_bytes"], 2e9)
        (more,) = [advice["change"].split() for advice in found["advice"]
                   if advice["change"].startswith("--devices")]
        self.search(0, self.config, *more, *self.job[3:], "--machine", small, "--top", "1")
        picked = self.run_with(1, "plan", *self.job, "--machine", small, "--pick", "1")
        self.assertEqual(picked.stdout, "")
        self.assertIn("No plan fits", picked.stderr)

    def test_refusals_say_what_to_do(self):
        for arguments, words in [
                (["--devices", "6", "--mesh", "tp=4"], "Give a multiple of 4"),
                (["--devices", "4", "--mesh", "x=2"], "Nothing says what mesh dim"),
                ([*self.job[1:], "--pick", "3"], "only 2 plans fit")]:
            with self.subTest(words):
                self.assertIn(words, self.run_with(2, "plan", self.config, *arguments).stderr)

    def test_no_progress_is_shown_off_a_terminal(self):
        self.assertEqual(self.run_with(0, "plan", *self.job, "--top", "1").stderr, "")


unittest.main()
