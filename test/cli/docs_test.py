#!/usr/bin/env python3
"""Runs the ```console blocks of the README and docs/, and compares the output that they show.

    test/cli/docs_test.py BINARY [--update] [PAGE...]

A line that starts with `$ ` is a command for bash; what follows is its standard output and error,
where a line `...` stands for any lines. Each page runs in its own copy of the repository, so a
command may write files, and later commands of the page can read them.
"""

import argparse
import difflib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BLOCK = re.compile(r"^( *)```console\n(.*?)^\1```$", re.M | re.S)
GAP = "..."
SEPARATOR = "\x1e"


@dataclass
class Command:
    typed: list
    shown: list = field(default_factory=list)

    def script(self):
        return "\n".join(re.sub(r"^[$>] ", "", line) for line in self.typed)

    def is_unfinished(self):
        """Whether bash would ask for another line: an open quote, pipe or here-document."""
        parsed = subprocess.run(["bash", "-n", "-c", self.script()], capture_output=True)
        return self.typed[-1].endswith("\\") or parsed.stderr != b""


def parse_block(lines):
    commands, typing = [], False
    for line in lines:
        if typing:
            commands[-1].typed.append(line)
        elif line.startswith("$ "):
            commands.append(Command([line]))
        elif commands:
            commands[-1].shown.append(line)
            continue
        else:
            raise ValueError("a console block must start with `$ `")
        typing = commands[-1].is_unfinished()
    if typing:
        raise ValueError(f"bash cannot parse {commands[-1].typed[0]}")
    return commands


def tidy(lines):
    """Without the white space that a page cannot show."""
    return "\n".join(line.rstrip() for line in lines).rstrip("\n").splitlines()


def run_block(commands, folder):
    """The lines that each command prints. One shell runs them all, so `echo $?` works."""
    separate = f"\nstatus=$?; printf '{SEPARATOR}'; (exit $status)\n"
    script = "".join(command.script() + separate for command in commands)
    path = f"{folder / 'build'}:{os.environ['PATH']}"
    printed = subprocess.run(
        ["bash", "-c", script], cwd=folder, env=dict(os.environ, PATH=path, LC_ALL="C.UTF-8"),
        stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
    ).stdout.decode().split(SEPARATOR)
    if len(printed) <= len(commands):
        raise ValueError(f"the shell ended at {commands[len(printed) - 1].typed[0]}")
    return [tidy(text.split("\n")) for text in printed[:-1]]


def matches(shown, printed):
    pattern = "".join(
        r"(?:.*\n)*" if line.strip() == GAP else re.escape(line) + "\n" for line in tidy(shown))
    return re.fullmatch(pattern, "".join(line + "\n" for line in printed)) is not None


def excerpt_like(shown, printed):
    """`printed`, with gaps where `shown` has them: each excerpt moves to where it fits best."""
    gaps = [index for index, line in enumerate(shown) if line.strip() == GAP]
    if not gaps:
        return printed
    result, position = printed[:gaps[0]], gaps[0]
    for gap, end in zip(gaps, gaps[1:] + [len(shown)]):
        old = shown[gap + 1:end]
        last_start = max(position, len(printed) - len(old))

        def likeness(start):
            new = printed[start:start + len(old)]
            return difflib.SequenceMatcher(None, "\n".join(old), "\n".join(new)).ratio()

        is_tail = end == len(shown)
        start = last_start if is_tail else max(range(position, last_start + 1), key=likeness)
        position = start + len(old)
        result += [shown[gap]] + printed[start:position]
    return result


def copy_repository(folder, binary):
    """The binary under test stands in for both build/shardlens and the script that builds it."""
    ignored = shutil.ignore_patterns(".*", "build", "build-*", "node_modules", "lib", "app")
    shutil.copytree(ROOT, folder, ignore=ignored)
    (folder / "build").mkdir()
    (folder / "scripts/run").unlink()
    for name in ("build/shardlens", "scripts/run"):
        (folder / name).symlink_to(binary)


def check_block(block, place, folder, verdicts):
    """Adds a verdict for each command, and returns the block as it should read."""
    indent = block[1]
    commands = parse_block([line.removeprefix(indent) for line in block[2].splitlines()])
    lines = []
    for command, printed in zip(commands, run_block(commands, folder)):
        verdicts.append(matches(command.shown, printed))
        if not verdicts[-1]:
            shown = tidy(command.shown)
            right = excerpt_like(shown, printed)
            print(f"{place}: {command.typed[0]}")
            print(*difflib.unified_diff(shown, right, "shown", "printed", lineterm=""), sep="\n")
            command.shown[:len(shown)] = right
        lines += command.typed + command.shown
    return "\n".join(indent + line if line else "" for line in ["```console", *lines, "```"])


def check_page(page, binary, update):
    text, verdicts = page.read_text(encoding="utf-8"), []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "shardlens"
        copy_repository(folder, binary)

        def checked(block):
            if ".onnx" in block[2] and os.environ.get("SHARDLENS_WITH_ONNX") == "0":
                return block[0]
            line = text.count("\n", 0, block.start()) + 1
            place = f"{os.path.relpath(page)}:{line}"
            try:
                return check_block(block, place, folder, verdicts)
            except ValueError as error:
                sys.exit(f"{place}: {error}")

        right = BLOCK.sub(checked, text)
    if update and not all(verdicts):
        page.write_text(right, encoding="utf-8")
    return verdicts


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("binary", type=Path)
    parser.add_argument("--update", action="store_true", help="rewrite the output that is shown")
    parser.add_argument("pages", type=Path, nargs="*")
    args = parser.parse_intermixed_args()
    pages = args.pages or [*ROOT.glob("README.md"), *sorted(ROOT.glob("docs/*.md"))]
    verdicts = [v for page in pages for v in check_page(page, args.binary.resolve(), args.update)]
    stale = verdicts.count(False)
    print(f"{len(verdicts) - stale} passed, {stale} {'updated' if args.update else 'failed'}")
    sys.exit(0 if verdicts and (args.update or not stale) else 1)


if __name__ == "__main__":
    main()
