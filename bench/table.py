"""Measures the build in build/ against its peers, and prints a Markdown table. See bench/run."""

import argparse
import filecmp
import json
import os
import re
import shlex
import statistics
import subprocess
import sys
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

Word = str | int | Path
ROOT = Path(__file__).resolve().parents[1]
BINARY = ROOT / "build/shardlens"
DATA = ROOT / "build/bench/data"
LLAMA_70B = ROOT / "samples/training/llama-70b.config.json"

# Paddle's C++ rules of November 2024 under callgrind. Counts do not depend on the machine's load.
PADDLE_INSTRUCTIONS = {"reshape": 40_379, "matmul": 35_499, "conv3d": 42_251, "layer_norm": 61_326}
QUESTION: list[Word] = [BINARY, "infer", "--op", "reshape", "--mesh", "dp=2,tp=4",
                        "--input", "8,2048,4096:dp,-1,tp", "--attr", "shape=8,2048,32,128"]


def run(command: Sequence[Word], **options: Any) -> str:
    options.setdefault("stdout", subprocess.PIPE)
    done = subprocess.run([str(word) for word in command], check=True, text=True, **options)
    return str(done.stdout or "")


def generated(script: str, *words: Word) -> Path:
    """The output of a generator, kept until the generator changes."""
    source = ROOT / f"bench/{script}.py"
    path = DATA / f"{'-'.join(map(str, [script, *words]))}.json"
    if not path.exists() or path.stat().st_mtime < source.stat().st_mtime:
        with open(DATA / "unfinished", "w") as out:
            run([sys.executable, source, *words], stdout=out)
        (DATA / "unfinished").rename(path)
    return path


def seconds(command: Sequence[Word], runs: int, warmups: int = 1) -> float:
    """The median wall time of the whole process, its output thrown away."""
    run(["hyperfine", "--shell=none", "--style=none", f"--warmup={warmups}", f"--runs={runs}",
         "--export-json", DATA / "times.json", shlex.join(map(str, command))],
        stderr=subprocess.DEVNULL)
    return float(json.loads((DATA / "times.json").read_text())["results"][0]["median"])


def peak_megabytes(command: Sequence[Word], stdin: Any = subprocess.DEVNULL) -> float:
    run(["time", "-f", "%M", "-o", DATA / "memory", *command], stdin=stdin,
        stdout=subprocess.DEVNULL)
    return int((DATA / "memory").read_text()) * 1024 / 1e6


def peer(*arguments: Word) -> list[Word]:
    return [args.peers, "-B", ROOT / "bench/peers.py", *arguments]


def instructions(op: str, calls: int) -> int:
    run(["valgrind", "--quiet", "--tool=callgrind", f"--callgrind-out-file={DATA}/{op}.callgrind",
         ROOT / "build/bench/shardlens_bench", "--repeat", op, calls])
    return int(re.findall(r"^totals: (\d+)", (DATA / f"{op}.callgrind").read_text(), re.M)[0])


def duration(value: float) -> str:
    return f"{value:.2f} s" if value >= 0.5 else f"{value * 1000:.1f} ms"


def row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def row_faster(work: str, ours: float, name: str, theirs: float) -> None:
    ratio = f"{theirs / ours:,.1f}× faster" if ours <= theirs else f"{ours / theirs:,.1f}× slower"
    row(work, duration(ours), f"{name}, {duration(theirs)}", ratio)


def row_of_memory(work: str, ours: float, name: str = "", theirs: float = 0) -> None:
    compared = [f"{name}, {theirs:.1f} MB", f"{ours / theirs:.2f}× as much"] if name else ["", ""]
    row(work, f"{ours:.1f} MB", *compared)


def measure_question() -> None:
    work, ours = "one reshape question, whole process", seconds(QUESTION, 300)
    if args.peers:
        theirs, name = min((seconds(peer("--reshape", way), args.runs), name) for way, name in
                           [("DTensor", "DTensor"), ("Auto", "JAX"), ("Explicit", "JAX")])
        row_faster(work, ours, name, theirs)
    else:
        row(work, duration(ours), "", "")
    row_of_memory("its peak memory", peak_megabytes(QUESTION))


def measure_rules() -> None:
    for op, theirs in PADDLE_INSTRUCTIONS.items():
        # The difference leaves out start-up and the building of the arguments.
        ours = (instructions(op, 2000) - instructions(op, 1000)) / 1000
        row(f"one {op} rule call", f"{ours:,.0f} instructions", f"Paddle, {theirs:,}",
            f"{theirs / ours:.1f}× fewer")


def infer(path: Word, jobs: int) -> list[Word]:
    return [BINARY, "infer", "--format", "jsonl", "--jobs", jobs, path]


def require_same_output(requests: Path) -> None:
    outputs = {jobs: DATA / f"results-{jobs}" for jobs in (1, 2)}
    for jobs, path in outputs.items():
        with open(path, "w") as out:
            run(infer(requests, jobs), stdout=out)
    if not filecmp.cmp(outputs[1], outputs[2], shallow=False):
        sys.exit(f"One job and two wrote different bytes: see {DATA}/results-*")
    for path in outputs.values():
        path.unlink()


def measure_batch() -> None:
    requests = generated("mixed_requests", args.requests)
    require_same_output(requests)
    # They take turns, so that a slow spell of the machine does not fall on one of them alone.
    commands: list[list[Word]] = [["jq", "-c", ".", requests], infer(requests, 1),
                                  infer(requests, 2)]
    rounds = [[seconds(command, 1, warmups=0) for command in commands] for _ in range(args.runs)]
    jq, one, two = (statistics.median(times[i] for times in rounds) for i in range(3))
    row_faster(f"{args.requests:,} requests, one job", one, "`jq -c .`", jq)
    row_faster("the same with two jobs, identical bytes", two, "one job", one)


def measure_memory() -> None:
    def piped(*producer: Word) -> float:
        with subprocess.Popen([*map(str, producer)], stdout=subprocess.PIPE) as source:
            return peak_megabytes(infer("-", 2), stdin=source.stdout)

    requests, few = generated("mixed_requests", args.requests), args.requests // 100
    short = statistics.median(piped("head", "-n", few, requests) for _ in range(args.runs))
    long = piped("cat", *[requests] * 10)
    row_of_memory(f"peak memory, {10 * args.requests:,} lines through a pipe", long,
                  f"{few:,} lines", short)


def measure_golden() -> None:
    def checked(count: int) -> float:
        requests = DATA / "checked.jsonl"
        with open(requests, "w") as out:
            run(["head", "-n", count, generated("mixed_requests", args.requests)], stdout=out)
        peak = max(peak_megabytes([BINARY, "check", "--update", requests]),
                   peak_megabytes([BINARY, "check", requests]))
        for path in DATA.glob("checked.*"):
            path.unlink()
        return peak

    few = args.requests // 100
    row_of_memory(f"peak memory, a golden file of {args.requests:,} requests",
                  checked(args.requests), f"{few:,} requests", checked(few))


def measure_stablehlo() -> None:
    if not args.peers:
        return
    program = args.mlir or DATA / "llama.mlir"
    if not args.mlir:
        program.write_text(run(peer("--llama", 32)), encoding="utf-8")
    ours = seconds([BINARY, "graph", program], 5 * args.runs)
    theirs = statistics.median(float(run(peer("--shardy", program))) for _ in range(args.runs))
    row_faster("a 32-layer Llama in StableHLO, whole process", ours, "Shardy", theirs)


def measure_export() -> None:
    archive = args.pt2 or DATA / "llama.pt2"
    if not archive.exists():
        if not args.peers:
            return
        run(peer("--export", LLAMA_70B, archive))
    with zipfile.ZipFile(archive) as entries:
        (name,) = (name for name in entries.namelist() if name.endswith("/models/model.json"))
        (DATA / "model.json").write_bytes(entries.read(name))
    command: list[Word] = [BINARY, "graph", archive, "--train", "--mesh", "fsdp=8,tp=8"]
    row_faster("a training step of an 80-layer Llama export", seconds(command, 3 * args.runs),
               "`jq empty`", seconds(["jq", "empty", DATA / "model.json"], 3 * args.runs))
    row_of_memory("its peak memory", peak_megabytes(command))


def measure_graph() -> None:
    for kind in ("alike", "unlike"):
        commands: list[list[Word]] = [[BINARY, "graph", generated("llama_graph", layers, kind)]
                                      for layers in (32, 320)]
        small, large = (seconds(command, 3 * args.runs) for command in commands)
        row_faster(f"320 layers, all {kind}", large, "32 layers", small)
        small, large = map(peak_megabytes, commands)
        row_of_memory("its peak memory", large, "32 layers", small)


def measure_plan() -> None:
    sizes = {"num_hidden_layers": 126, "hidden_size": 16384, "intermediate_size": 53248,
             "num_attention_heads": 128}
    config = DATA / "llama-405b.config.json"
    config.write_text(json.dumps(json.loads(LLAMA_70B.read_text()) | sizes))
    command: list[Word] = [BINARY, "plan", config, "--devices", 16384, "--machine", "h100",
                           "--batch", 2048, "--sequence", 8192]
    taken = seconds(command, args.runs, warmups=0)
    row("`plan` for Llama 3 405B on 16,384 devices", duration(taken), "", "")
    row_of_memory("its peak memory", peak_megabytes(command))


def describe_machine(load: float) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    parts = [f"{model[1] if model else os.uname().machine}, {os.cpu_count()} cores",
             f"load {load:.2f} at the start", run(["jq", "--version"]).strip()]
    if args.peers:
        parts.append(run(peer("--versions")).strip())
    return "; ".join(parts)


PARTS = {"question": measure_question, "rules": measure_rules, "batch": measure_batch,
         "memory": measure_memory, "golden": measure_golden, "stablehlo": measure_stablehlo,
         "export": measure_export, "graph": measure_graph, "plan": measure_plan}

parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
parser.add_argument("--only", choices=PARTS, action="append", help="measure just these parts")
parser.add_argument("--peers", metavar="PYTHON", help="a Python with torch, transformers and jax")
parser.add_argument("--mlir", type=Path, help="a Llama to use in place of the one that JAX lowers")
parser.add_argument("--pt2", type=Path, help="an export to use in place of ours")
parser.add_argument("--requests", type=int, default=1_000_000, help="the size of the batch")
parser.add_argument("--runs", type=int, default=3, help="runs of each long command")
args = parser.parse_args()

DATA.mkdir(parents=True, exist_ok=True)
load_at_start = os.getloadavg()[0]
row("work", "shardlens", "compared with", "ratio")
row(*["---"] * 4)
for part in args.only or PARTS:
    PARTS[part]()
print(f"\n{describe_machine(load_at_start)}.")
