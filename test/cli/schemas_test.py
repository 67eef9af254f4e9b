"""Holds every sample, and what every command prints for the samples, to the schemas."""

import json
import subprocess
import sys
import unittest
from functools import cache
from pathlib import Path

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match

BINARY = sys.argv.pop(1)
# A config and a Paddle program are in others' formats, and have no schema here.
SAMPLES = sorted(path for path in Path("samples").rglob("*.json")
                 if not path.name.endswith((".config.json", ".pir.json")))


def output(*arguments, text=""):
    done = subprocess.run([BINARY, *arguments, "--format", "json"], input=text, text=True,
                          stdout=subprocess.PIPE)
    return json.loads(done.stdout)


@cache
def validator(name):
    return Draft202012Validator(output("schema", name))


def schema_of(sample):
    for kind in ("golden", "plan"):
        if sample.name.endswith(f".{kind}.json"):
            return kind
    content = json.loads(sample.read_text())
    first = content[0] if isinstance(content, list) else content
    if "ops" in first:
        return "graph"
    return "reshard" if "from" in first else "request"


def samples_of(kind):
    return [sample for sample in SAMPLES if schema_of(sample) == kind]


class SchemasTest(unittest.TestCase):
    def hold(self, name, value):
        error = best_match(validator(name).iter_errors(value))
        if error:
            self.fail(f"{name}, at {list(error.absolute_path)}: {error.message[:400]}")

    def hold_answers(self, name, *arguments):
        """An error fits most schemas, so it would prove nothing."""
        value = output(*arguments)
        self.assertFalse([one for one in (value if isinstance(value, list) else [value])
                          if "error" in one])
        self.hold(name, value)

    def test_the_schemas_are_those_on_disk(self):
        files = {path.name.split(".")[0]: path for path in Path("schemas").glob("*.schema.json")}
        self.assertCountEqual([schema["name"] for schema in output("schema")], files)
        for name, path in files.items():
            self.assertEqual(output("schema", name), json.loads(path.read_text()))
            Draft202012Validator.check_schema(output("schema", name))

    def test_samples(self):
        for sample in SAMPLES:
            with self.subTest(sample):
                self.hold(schema_of(sample), json.loads(sample.read_text()))

    def test_infer(self):
        self.hold("result", output("infer", *samples_of("request")))
        self.hold("result", output("infer", "--rules", "paddle", "samples/conv3d.json"))
        self.hold("result", output("infer", text='{"name": "a", "op": 1}\n{'))

    def test_cost_and_notations(self):
        self.hold_answers("result", "infer", "--cost", "samples/matmul.json", "samples/notations")
        for notation in ("placements", "spec"):
            self.hold_answers("result", "infer", "--notation", notation, "samples/transpose.json")

    def test_reshard_and_strategies(self):
        self.hold_answers("reshard-result", "reshard", "samples/reshard")
        self.hold_answers("strategies-result", "strategies", "samples/strategies")

    def test_check(self):
        self.hold("check-result", output("check", "samples/reshape.json"))
        request = {**output("ops", "reshape")["example"], "expect": {"outputs": [{"shape": []}]}}
        failed = output("check", text=json.dumps(request) + "\n{")
        self.assertEqual(failed["failed"], 2)
        self.hold("check-result", failed)

    def test_ops(self):
        operators = output("ops")
        self.hold("ops-result", operators)
        self.hold("request", [operator["example"] for operator in operators])

    def test_verify(self):
        self.hold_answers("verify-result", "verify", "samples/reshape-kinds.json")
        self.hold("verify-result", output("verify", "--rules", "paddle", "samples/conv3d.json"))

    def test_show(self):
        self.hold_answers("show-result", "show", "samples/matmul.json", "--device", "1")

    def test_graph(self):
        self.hold_answers("graph-result", "graph", "samples/graphs/mlp.json", "--backward")

    def test_the_schemas_can_refuse(self):
        result = output("infer", "samples/reshape.json")
        result["outputs"][0]["dims_mapping"] = [[0]]
        self.assertFalse(validator("result").is_valid(result))
        self.assertFalse(validator("request").is_valid({"op": "relu", "mesh": [2], "input": []}))
        self.assertFalse(validator("golden").is_valid({"format_version": 1, "results": [{}]}))


unittest.main()
