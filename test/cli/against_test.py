"""`graph --against`, and a graph's golden file shown in the same way."""

import json
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import jsonschema

BINARY = Path(sys.argv.pop(1)).resolve()
SCHEMA = json.loads(Path("schemas/comparison-result.schema.json").read_text("utf-8"))
LAYERS = 3
MESH = {"shape": [4], "dim_names": ["tp"]}
PAIRED = {"*.up": [-1, "tp"], "*.down": ["tp"]}
# All by rows: each layer reduces its wide activation too.
BY_ROWS = {"*.up": ["tp"], "*.down": ["tp"], "*.wide": []}


def stack(wide="wide"):
    tensors = {"h0": {"shape": [8, 16]}}
    ops = []
    for i in range(LAYERS):
        tensors[f"l{i}.up"] = {"shape": [16, 64], "parameter": True}
        tensors[f"l{i}.down"] = {"shape": [64, 16], "parameter": True}
        tensors[f"h{i + 1}"] = {"dims_mapping": []}
        ops += [{"op": "matmul", "inputs": [f"h{i}", f"l{i}.up"], "outputs": [f"l{i}.{wide}"],
                 "source": "net.py:7"},
                {"op": "matmul", "inputs": [f"l{i}.{wide}", f"l{i}.down"],
                 "outputs": [f"h{i + 1}"]}]
    return {"mesh": MESH, "tensors": tensors, "ops": ops}


class AgainstTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.write("net.json", stack())
        self.write("old.json", {"shard": PAIRED})
        self.write("new.json", {"model": "net.json", "shard": BY_ROWS})

    def write(self, name, document):
        (self.folder / name).write_text(json.dumps(document))

    def run_with(self, status, *arguments):
        done = subprocess.run([BINARY, *arguments], cwd=self.folder, capture_output=True, text=True)
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        return done.stdout + done.stderr

    def change(self, status, *arguments):
        parsed = json.loads(self.run_with(status, "graph", *arguments, "--format", "json"))
        jsonschema.validate(parsed, SCHEMA)
        return parsed

    def test_pins_and_collectives_are_folded_by_layer(self):
        change = self.change(0, "net.json", "--plan", "new.json", "--against", "old.json")
        self.assertEqual(change["plan"], [
            {"name": "l0.up", "before": "[-1, tp]", "after": "[tp, -1]", "count": LAYERS},
            {"name": "l0.wide", "before": None, "after": "[-1, -1]", "count": LAYERS}])
        (gained,) = change["gained"]
        self.assertEqual([gained[key]
                          for key in ["kind", "over", "tensor", "bytes", "count", "source"]],
                         ["all_reduce", "tp", "l0.wide", 3072, LAYERS, "net.py:7"])
        self.assertEqual(change["lost"], [])
        self.assertEqual(change["totals"]["bytes"],
                         {"before": LAYERS * 768, "after": LAYERS * 3840})
        self.assertEqual(change, self.change(0, "new.json", "--against", "old.json"))

    def test_growth_past_the_limit_fails(self):
        change = self.change(1, "new.json", "--against", "old.json", "--max-growth", "399%")
        self.assertEqual([name for name, total in change["totals"].items() if "exceeds" in total],
                         ["bytes"])
        self.change(0, "new.json", "--against", "old.json", "--max-growth", "400%")
        self.change(0, "new.json", "--against", "new.json", "--max-growth", "0%")

    def steps(self, old, new, *flags, status=0):
        """Compares two training steps, each given by what it has besides the old pins."""
        self.write("net.json", stack() | {"shard": PAIRED, "train": True})
        self.write("old.json", old)
        self.write("new.json", new)
        return self.change(status, "net.json", "--plan", "new.json", "--against", "old.json",
                           *flags)

    def test_options_and_machines_are_compared(self):
        change = self.steps({"machine": "h100"}, {"machine": "b200", "train": {"recompute": "full"},
                                                  "requires_grad": {"*.up": False}})
        self.assertEqual([list(each.values()) for each in change["plan"]],
                         [["machine", "h100", "b200", 1], ["train.recompute", "none", "full", 1],
                          ["requires_grad of l0.up", None, "false", LAYERS]])

    def test_a_collective_of_another_size_is_neither_gained_nor_lost(self):
        change = self.steps({}, {"mesh": MESH | {"shape": [2]}})
        self.assertEqual(change["gained"] + change["lost"], [])
        # A ring of n devices sends 2 (n - 1) / n of 512 bytes.
        self.assertEqual({(each["before"]["bytes"], each["bytes"]) for each in change["changed"]},
                         {(768, 512)})
        self.assertEqual(change["totals"]["bytes over tp"], change["totals"]["bytes"])

    def test_a_step_that_no_longer_fits_fails(self):
        change = self.steps({"machine": "h100"}, {"machine": {"name": "h100", "memory": 1000}},
                            "--max-growth", "5%", status=1)
        self.assertEqual([each["name"] for each in change["plan"]], ["machine.memory"])
        self.assertEqual([each for each in change["totals"].items() if "exceeds" in each[1]],
                         [("fits", {"before": True, "after": False, "exceeds": True})])

    def test_a_total_that_one_plan_lacks_is_shown_and_not_judged(self):
        change = self.steps({"machine": "h100"}, {}, "--max-growth", "0%")
        self.assertIsNone(change["totals"]["seconds"]["after"])
        self.assertIn("Only one plan has seconds.", self.run_with(
            0, "graph", "net.json", "--against", "old.json", "--max-growth", "0%"))

    def test_only_the_number_of_the_layer_folds(self):
        names = [f"layers.{layer}.w{index}" for layer in (4, 5) for index in (1, 3)]
        self.write("net.json", {
            "mesh": MESH,
            "tensors": {name: {"shape": [8, 8]} for name in names},
            "ops": [{"op": "relu", "inputs": [name], "outputs": [f"{name}.y"]} for name in names]})
        self.write("old.json", {})
        self.write("new.json", {"shard": {"*.w?": ["tp"]}})
        text = self.run_with(0, "graph", "net.json", "--plan", "new.json", "--against", "old.json")
        self.assertRegex(text, r"layers\.\[4-5\]\.w1 .*\n *layers\.\[4-5\]\.w3 ")

    def test_only_new_warnings_are_shown(self):
        self.write("new.json", {"model": "net.json", "shard": {"*.up": [], "*.down": []}})
        warnings = json.loads(self.run_with(0, "graph", "new.json", "--format", "json"))["warnings"]
        self.assertTrue(warnings)
        self.assertEqual(self.change(0, "new.json", "--against", "old.json")["warnings"],
                         [warning["message"] for warning in warnings])
        self.assertEqual(self.change(0, "new.json", "--against", "new.json")["warnings"], [])

    def test_flags_that_do_not_fit_are_refused(self):
        for words, flags in [("percentage", ["--against", "old.json", "--max-growth", "5"]),
                             ("Add --against", ["--max-growth", "5%"]),
                             ("Add --against", ["--format", "markdown"]),
                             ("one plan", ["--against", "old.json", "--why", "h0"]),
                             ("one plan", ["--against", "old.json", "--trace", "t.json"]),
                             ("missing.json", ["--against", "missing.json"])]:
            self.assertIn(words, self.run_with(2, "graph", "new.json", *flags))
        self.run_with(2, "ops", "--format", "markdown")

    def test_names_stay_text_in_markdown(self):
        self.write("net.json", stack(wide="`a|b`<img>.wide"))
        text = self.run_with(0, "graph", "new.json", "--against", "old.json", "--format",
                             "markdown")
        self.assertIn("| `` l[0-2].`a\\|b`<img>.wide `` |", text)
        self.assertEqual(text.count("net.py:7"), 1)
        self.assertTrue(text.startswith("**3 collectives gained, 0 lost.**\n"))

    def test_a_golden_file_is_compared_by_what_its_collectives_are(self):
        self.run_with(0, "check", "--update", "new.json")
        golden = json.loads((self.folder / "new.golden.json").read_text())
        golden["results"][0]["collectives"].reverse()
        self.write("new.golden.json", golden)
        self.run_with(0, "check", "new.json")

        self.write("new.json", {"model": "net.json", "shard": PAIRED})
        text = self.run_with(1, "check", "new.json")
        self.assertIn("0 collectives gained, 3 lost.", text)
        self.assertIn("3 x 3 KiB", text)
        self.assertNotIn("/collectives", text)
        result = json.loads(self.run_with(1, "check", "new.json", "--format", "json"))
        (failure,) = result["failures"]
        jsonschema.validate(failure["change"], SCHEMA)
        self.assertEqual([each["count"] for each in failure["change"]["lost"]], [LAYERS])


if __name__ == "__main__":
    unittest.main()
