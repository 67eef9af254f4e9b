"""Small StableHLO programs for the fuzzer."""

import re

PHRASES = {
    "ADDS": "({ ^bb0(%p: T, %q: T): %r = stablehlo.add %p, %q : T;stablehlo.return %r : T })",
    "GROUPS": "replica_groups = dense<[[0, 1, 2, 3], [4, 5, 6, 7]]> : tensor<2x4xi64>",
    "MANUAL": 'sdy.manual_computation(%x) in_shardings=[<@mesh, [{"b"}, {}]>]',
    "AXES": 'manual_axes={"a", "b"} (%y: T8x8)',
}
# An operator goes on over the lines of its regions, and a look-ahead finds those inside them too.
ARGUMENT_OR_OPERATOR = re.compile(
    r"(?P<argument>%\w+): (?P<type>tensor<\w*>)|"
    r'^(?=(?P<indent> +)(?P<whole>(?P<name>%\w+)(:\d+)? = "?(?P<kind>[\w.]+).*'
    r"(\n(?P=indent)( |\}|cond ).*)*))", re.M)


def program(mesh, arguments, body, result):
    return f"module {{\n{mesh}\nfunc.func @main({arguments}) {{\n{body}\nreturn {result}\n}}\n}}"


def of_line(line):
    """From `ARGUMENTS|BODY|TYPE OF %0[|COMPILED TEXT]`, where `;` ends a line, `T8x4` and `I8` are
    tensors of floats and of integers, and `S[...]` is a sharding."""
    def tensor(match):
        return f"tensor<{match[2] and match[2] + 'x'}{'f32' if match[1] == 'T' else 'i32'}>"

    arguments, body, result, *compiled = line.split("|")
    text = program('sdy.mesh @mesh = <["a"=2, "b"=4]>', arguments, body, f"%0 : {result}")
    for word, phrase in PHRASES.items():
        text = text.replace(word, phrase)
    text = re.sub(r"\bS(\[.*?\])", r"{sdy.sharding = #sdy.sharding<@mesh, \1>}", text)
    text = re.sub(r"(?<=[ (])([TI])([\dx]*)\b", tensor, text)
    return "\f".join([text, *compiled]).replace(";", "\n")


def slices(path):
    """The program, and for each kind of operator a program of it alone."""
    text = path.read_text(encoding="utf-8")
    yield text
    text = re.sub(r"^#loc.*\n| loc\((#loc\d*|unknown|\"[^\"]*\")\)", "", text, flags=re.M)
    mesh = re.search(r"sdy\.mesh.*|$", text)[0]
    types, seen = {}, set()
    for match in ARGUMENT_OR_OPERATOR.finditer(text):
        if match["argument"]:
            types[match["argument"]] = match["type"]
            continue
        whole, name, kind = match.group("whole", "name", "kind")
        if kind not in seen:
            seen.add(kind)
            made = set(re.findall(r"(%\w+)(?::| =)", whole))
            read = sorted(set(re.findall(r"%\w+", whole)) & types.keys() - made)
            yield program(mesh, ", ".join(f"{n}: {types[n]}" for n in read), whole,
                          f"{name} : tensor<f32>")
        types[name] = (re.findall(r"tensor<\w*>", whole[-200:]) or ["tensor<f32>"])[-1]
