"""Asks shardlens for a plan's code and its collectives, and compares bytes."""

import json
import subprocess
import sys
import types
from collections import Counter
from pathlib import Path

SAMPLES = Path(__file__).resolve().parents[2] / "samples"
TOLERANCE = 0.01


class Shardlens:
    def __init__(self, binary, folder):
        self.binary, self.folder = binary, folder

    def graph(self, model, plan, *flags):
        done = subprocess.run(
            [self.binary, "graph", model, "--plan", "-", "--format", "json", *flags],
            input=json.dumps(plan), capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(done.stdout + done.stderr)
        return json.loads(done.stdout)

    def emitted(self, model, plan, target):
        """The code as a module, and what it says that it cannot express."""
        result = self.graph(model, plan, "--emit", target)
        path = self.folder / "emitted.py"
        path.write_text(result["text"], "utf-8")
        module = sys.modules["emitted"] = types.ModuleType("emitted")  # torch.compile imports it.
        exec(compile(result["text"], path, "exec"), module.__dict__)
        return module, result["unexpressed"]


def plan_on(mesh, **more):
    """`mesh` gives each mesh dim's size and then its roles."""
    return {"mesh": {"shape": [size for size, *_ in mesh.values()], "dim_names": list(mesh)},
            "roles": {name: roles for name, (_, *roles) in mesh.items() if roles}, **more}


def bytes_by(collectives, key):
    sent = Counter()
    for collective in collectives:
        sent[key(collective)] += collective["bytes"]
    return sent


def compare(name, ours, theirs, unexpressed, differs=None):
    """Holds if the bytes agree, kind by kind. A case that is known to differ holds if it does, and
    the code says so in words that include `differs`."""
    gap = sum(abs(ours[key] - theirs[key]) for key in ours | theirs) / max(ours.total(), 1)
    agrees = gap <= TOLERANCE
    says_so = differs is not None and any(differs in each for each in unexpressed)
    holds = agrees if differs is None else says_so and not agrees
    verdict = "FAILS" if not holds else "agrees" if agrees else "differs, and says so"
    print(f"{name:44} {ours.total():>11} {theirs.total():>11} {gap:8.2%}  {verdict}", flush=True)
    for key in sorted(ours | theirs) if not agrees else ():
        print(f"    {str(key):40} {ours[key]:>11} {theirs[key]:>11}")
    return holds
