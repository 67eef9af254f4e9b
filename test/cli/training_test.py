"""`graph --train` from the outside: its flags, its result and its exit statuses."""

import json
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import jsonschema

BINARY = sys.argv.pop(1)
CONFIG = {"model_type": "llama", "dtype": "bfloat16", "num_hidden_layers": 4, "hidden_size": 8,
          "intermediate_size": 12, "num_attention_heads": 2, "vocab_size": 10,
          "tie_word_embeddings": True}
PLAN = {"model": "config.json", "mesh": {"shape": [2, 2, 2], "dim_names": ["pp", "dp", "tp"]},
        "roles": {"pp": "pipeline", "dp": "data", "tp": ["tensor", "sequence"]},
        "batch": 4, "sequence": 4,
        "train": {"recompute": "full", "micro_batches": 2, "virtual_stages": 2,
                  "master": "float32", "shard_optimizer": True}}


def validate(name, document):
    schema = json.loads(Path(f"schemas/{name}.schema.json").read_text("utf-8"))
    jsonschema.validate(document, schema)


class TrainingTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.config = self.write("config.json", CONFIG)
        self.plan = self.write("step.plan.json", PLAN)

    def write(self, name, document):
        (self.folder / name).write_text(json.dumps(document, indent=1), "utf-8")
        return str(self.folder / name)

    def run_command(self, *arguments, status=0):
        done = subprocess.run([BINARY, *arguments], capture_output=True, encoding="utf-8")
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        return done.stdout + done.stderr

    def result(self, *arguments):
        return json.loads(self.run_command("graph", *arguments, "--format", "json"))

    def test_a_step_fits_the_schemas_and_adds_up(self):
        validate("plan", PLAN)
        result = self.result(self.plan, "--why-memory")
        validate("graph-result", result)
        peak = result["totals"]["peak_bytes"]
        self.assertEqual([stage["layers"] for stage in result["stages"]], [[0, 2], [1, 3]])
        self.assertEqual(max(sum(stage["memory"].values()) for stage in result["stages"]), peak)
        self.assertEqual(sum(held["bytes"] for held in result["why_memory"]), peak)
        self.assertEqual({each["phase"] for each in result["collectives"]},
                         {"forward", "recompute", "backward", "optimizer"})
        again = self.write("again.plan.json", {**PLAN, "train": result["train"]})
        self.assertEqual(self.result(again)["totals"], result["totals"])

    def test_the_budget_is_the_peak(self):
        peak = self.result(self.plan)["totals"]["peak_bytes"]
        self.run_command("graph", self.plan, "--max-memory", str(peak))
        self.assertIn("is over", self.run_command("graph", self.plan, "--max-memory",
                                                  str(peak - 1), status=1))

    def test_the_flag_leaves_a_plans_options_alone(self):
        self.assertEqual(self.result(self.plan, "--train")["train"]["recompute"], "full")
        self.assertNotIn("peak_bytes", self.result(self.config)["totals"])
        self.assertIn("Add --train",
                      self.run_command("graph", self.config, "--why-memory", status=2))

    def test_every_view_shows_a_pipeline(self):
        self.assertIn("stage 1", self.run_command("graph", self.plan))
        self.assertIn("send to stage 1", self.run_command("graph", self.plan, "--program"))
        self.assertIn("stage 0 has it",
                      self.run_command("graph", self.plan, "--why", "model.layers.0.out"))
        self.run_command("graph", self.plan, "--html", str(self.folder / "step.html"))

    def test_a_bad_config_is_shown_where_it_is_wrong(self):
        config = self.write("bad.json", {**CONFIG, "hidden_size": "8"})
        self.assertIn("bad.json:5", self.run_command("graph", config, status=2))

    def test_a_config_without_its_type_is_not_taken_for_a_graph(self):
        untyped = {key: value for key, value in CONFIG.items() if key != "model_type"}
        for document in (untyped, {"dim": 4096, "n_layers": 32}):
            config = self.write("bad.json", document)
            self.assertIn('has no "model_type"', self.run_command("graph", config, status=2))


if __name__ == "__main__":
    unittest.main()
