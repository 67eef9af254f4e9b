#!/usr/bin/python3 -B
"""Writes each fuzz target's seeds to FOLDER/TARGET/: seeds.py FOLDER [SHARED]

They come from seeds/TARGET.txt (one to a line) and samples/, and from the conformance data and
models of SHARED if it is given.
"""

import hashlib
import json
import sys
from pathlib import Path

import model_seeds
import stablehlo_seeds

HERE = Path(__file__).resolve().parent
SAMPLES = HERE.parents[1] / "samples"
LARGEST_SEED = 10_000


def save(target, seed):
    if isinstance(seed, (dict, list)):
        seed = json.dumps(seed, separators=(",", ":"))
    data = seed.encode() if isinstance(seed, str) else seed
    if len(data) > LARGEST_SEED:
        return
    folder = Path(sys.argv[1]) / target
    folder.mkdir(parents=True, exist_ok=True)
    (folder / hashlib.sha1(data).hexdigest()).write_bytes(data)


def documents(path):
    text = path.read_text(encoding="utf-8")
    try:
        whole = list(map(json.loads,
                         text.splitlines())) if path.suffix == ".jsonl" else json.loads(text)
    except ValueError:  # A sample with comments, or one that shows an error.
        save("requests", text)
        return []
    return whole if isinstance(whole, list) else [whole]


def listed(value, separator=","):
    if isinstance(value, list):
        return separator.join(listed(item, "+") for item in value) or "[]"
    return value if isinstance(value, str) else json.dumps(value)


def as_flags(request):
    def tensor(fields):
        if fields is None:
            return "none"
        owed = ",".join(f"{dim}={kind}" for dim, kind in fields.get("partial_status", {}).items())
        shape = f"[{listed(fields['shape']).strip('[]')}]" if "shape" in fields else ""
        mapping = listed(fields.get("dims_mapping") or "")
        return f"{fields.get('dtype', '')}{shape}:{mapping}:{owed}".rstrip(":")

    mesh = request["mesh"] if isinstance(request["mesh"], dict) else {"shape": request["mesh"]}
    named = [f"{name}={size}" for name, size in zip(mesh.get("dim_names", []), mesh["shape"])]
    lines = [f"--op {request['op']}", f"--mesh {listed(named or mesh['shape'])}"]
    lines += [f"--{side} {tensor(t)}" for side in ("input", "output")
              for t in request.get(side + "s", [])]
    lines += [f"--attr {name}={listed(value)}" for name, value in request.get("attrs", {}).items()]
    return "\n".join(lines + ["--reverse"] * (request.get("direction") == "reverse"))


def save_requests(paths):
    """One request of each operator, direction and set of attributes."""
    kinds = {(r["op"], r.get("direction"), "strategy" in r, *r.get("attrs", {})): r
             for path in paths for r in documents(path) if "op" in r and "inputs" in r}
    for count, request in enumerate(kinds.values()):
        if "expect" in request and count % 4 == 0:
            save("requests", with_form_feeds([request]) + "\f")
        for prose in ("name", "note", "expect"):
            request.pop(prose, None)
        save("requests", request)
        if "mesh" in request:
            save("flags", as_flags(request))
        else:
            save("notations", request)


def save_framings():
    request = json.dumps({"name": "é", "mesh": [2], "op": "transpose", "attrs": {"perm": [0]},
                          "inputs": [{"shape": [4.0]}]}, ensure_ascii=False)
    pretty = json.dumps(json.loads(request), indent=1)
    for text in (f"{request}\r\n\r\n// x\n{request}", f"[{request}, /* x */\n{pretty}]",
                 pretty + pretty, f"{request[:40]}\n{request}\n", request.replace('"', "'")):
        for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-be"):
            save("requests", text.encode(encoding))


def save_checks():
    """A request or two with their golden results, and reshards."""
    for golden in sorted(SAMPLES.rglob("*.golden.json")):
        requests = documents(golden.with_name(golden.name.replace(".golden", "")))
        results = documents(golden)[0]["results"]
        for at in range(0, len(requests), 2):
            parts = requests[at:at + 2], {"format_version": 1, "results": results[at:at + 2]}
            if "model" not in requests[at]:
                save("requests", with_form_feeds(parts))
    for path in SAMPLES.glob("reshard/*"):
        for reshard in documents(path):
            save("requests", reshard)


def with_form_feeds(parts):
    return "\f".join(json.dumps(part, separators=(",", ":")) for part in parts)


def save_graphs(paths):
    for path in paths:
        for document in documents(path):
            if "ops" in document:
                save("graph", document)
            elif "model" in document and document["model"].endswith(".json"):
                parts = documents(path.parent / document["model"])[0], document
                save("graph", with_form_feeds(parts))


def save_models(folder):
    for target, pattern, slices in [("onnx", "onnx/*.onnx", model_seeds.onnx_slices),
                                    ("paddle", "pir/*.json", model_seeds.paddle_slices),
                                    ("torch", "torch/*.pt2", model_seeds.torch_slices),
                                    ("stablehlo", "*/*.mlir", stablehlo_seeds.slices)]:
        for path in folder.glob(pattern):
            for seed in slices(path):
                save(target, seed)


def main(shared):
    builders = {"onnx": model_seeds.onnx_of_line, "paddle": model_seeds.paddle_of_line,
                "stablehlo": stablehlo_seeds.of_line,
                "graph": lambda line: line.replace("|", "\f"),
                "flags": lambda line: line.replace("|", "\n")}
    for path in HERE.glob("seeds/*.txt"):
        for line in path.read_text(encoding="utf-8").splitlines():
            save(path.stem, builders.get(path.stem, str)(line))
    save_framings()
    save_checks()
    samples = [path for path in sorted(SAMPLES.rglob("*.json*")) if ".golden" not in path.suffixes]
    save_requests(samples)
    save_graphs(samples)
    for path in SAMPLES.glob("jax/*.hlo"):
        save("stablehlo", path.with_suffix(".mlir").read_bytes() + b"\f" + path.read_bytes())
    save_models(SAMPLES)
    if shared:
        save_models(shared / "models")
        save_requests(sorted(shared.glob("conformance/*.jsonl")))


if __name__ == "__main__":
    main(Path(sys.argv[2]) if len(sys.argv) > 2 else None)
