"""Small models for the fuzzers: whole ones are too large to mutate usefully."""

import json
import zipfile

import onnx
from onnx import helper

INT64, FLOAT = onnx.TensorProto.INT64, onnx.TensorProto.FLOAT


def onnx_of_line(line):
    """From `OP|SHAPE...|ATTRIBUTES`, each part JSON. `=` before a list makes it a constant."""
    op, *parts, attributes = line.split("|")
    names = [f"x{index}" if part else "" for index, part in enumerate(parts)]
    inputs, constants = [], []
    for name, part in zip(names, parts):
        if part.startswith("="):
            values = json.loads(part[1:])
            shape, values = ([len(values)], values) if isinstance(values, list) else ([], [values])
            kind = FLOAT if any(isinstance(value, float) for value in values) else INT64
            constants.append(helper.make_tensor(name, kind, shape, values))
        elif part:
            inputs.append(helper.make_tensor_value_info(name, FLOAT, json.loads(part)))
    node = helper.make_node(op, names, ["y"], **json.loads(attributes or "{}"))
    graph = helper.make_graph([node], "g", inputs, [onnx.ValueInfoProto(name="y")], constants)
    return helper.make_model(graph).SerializeToString()


def onnx_slices(path):
    """For each kind of node, a model of it and the integer arithmetic that it needs."""
    model = onnx.load(path, load_external_data=False)
    if not path.with_suffix(".shapes.json").exists():
        yield model.SerializeToString()
        return
    values = json.loads(path.with_suffix(".shapes.json").read_text())["values"]
    makers = {name: node for node in model.graph.node for name in node.output}
    constants = {t.name: t for t in model.graph.initializer if t.ByteSize() < 200}
    for node in {(node.op_type, len(node.input)): node for node in model.graph.node}.values():
        graph, seen = onnx.GraphProto(output=[onnx.ValueInfoProto(name=node.output[0])]), {""}

        def add(node):
            seen.update(node.output)
            for name in node.input:
                if name in seen:
                    continue
                seen.add(name)
                value = values.get(name) or {}
                is_integer = value.get("dtype") == "int64"
                if name in constants:
                    graph.initializer.append(constants[name])
                elif name in makers and (is_integer or makers[name].op_type == "Constant"):
                    add(makers[name])
                else:
                    graph.input.append(helper.make_tensor_value_info(
                        name, INT64 if is_integer else FLOAT, value.get("shape") or []))
            graph.node.add().CopyFrom(node)
            for prose in ("name", "doc_string"):
                graph.node[-1].ClearField(prose)

        add(node)
        sliced = onnx.ModelProto(ir_version=model.ir_version, opset_import=model.opset_import)
        sliced.graph.CopyFrom(graph)
        sliced.DiscardUnknownFields()
        yield sliced.SerializeToString()


def paddle_attribute(name, value):
    def typed(value):
        if isinstance(value, list):
            return {"#": "0.a_array", "D": [typed(item) for item in value]}
        kinds = {bool: "bool", int: "i64", float: "f32", str: "str"}
        return {"#": f"0.a_{kinds[type(value)]}", "D": value}

    return {"N": name, "AT": typed(value)}


def paddle_result(number, shape):
    return {"%": number, "TT": {"#": "0.t_dtensor", "D": [{"#": "0.t_f32"}, shape, "NCHW", [], 0]}}


def paddle_input(result):
    return {"#": "1.data", "A": [paddle_attribute("name", f"x{result['%']}")], "I": [],
            "O": [result]}


def paddle_program(ops):
    fetch = {"#": "1.fetch", "A": [paddle_attribute("name", "y")],
             "I": [{"%": ops[-1]["O"][0]["%"]}], "O": [dict(ops[-1]["O"][0], **{"%": 9999})]}
    block = {"#": "block_0", "args": [], "ops": ops + [fetch]}
    return {"base_code": {"magic": "pir", "trainable": True, "version": 1},
            "program": {"regions": [{"#": "region_0", "blocks": [block]}]}}


def paddle_of_line(line):
    """From `OP|SHAPE...|OUTPUT_SHAPE|ATTRIBUTES`, each part JSON."""
    op, *shapes, attributes = line.split("|")
    *inputs, output = (paddle_result(n, json.loads(shape)) for n, shape in enumerate(shapes, 1))
    return paddle_program([*map(paddle_input, inputs), {
        "#": f"1.{op}", "A": [paddle_attribute(*item) for item in json.loads(attributes).items()],
        "I": [{"%": result["%"]} for result in inputs], "O": [output]}])


def paddle_slices(path):
    """For each kind of operator, a program of it and the constants and lists that it takes."""
    program = json.loads(path.read_text())
    yield program
    ops = program["program"]["regions"][0]["blocks"][0]["ops"]
    results = {result["%"]: (op, result) for op in ops
               for result in (op["O"] if isinstance(op["O"], list) else [op["O"]])}

    def with_sources(op, found):
        for number in (operand["%"] for operand in op.get("I", [])):
            if number in results and number not in found:
                maker, result = results[number]
                is_kept = maker["#"] in ("p", "0.combine") or ".t_i" in json.dumps(result) or \
                    maker["#"].startswith("1.full")
                found[number] = with_sources(maker, found) if is_kept else paddle_input(result)
        attributes = [a for a in op["A"] if not isinstance(a, dict) or a["N"] != "struct_name"]
        return dict(op, A=attributes, OA=[] if op["#"] != "p" else op["OA"])

    for op in {op["#"]: op for op in reversed(ops) if op.get("I") and op["O"]}.values():
        found = {}
        last = with_sources(op, found)
        yield paddle_program([*found.values(), last])


def torch_tensors(value):
    """The names of the tensors in a part of a program, but not in its subgraphs."""
    if isinstance(value, list):
        return [name for item in value for name in torch_tensors(item)]
    if not isinstance(value, dict) or "graph" in value:
        return []
    return [value["name"]] if list(value) == ["name"] else torch_tensors(list(value.values()))


def torch_slices(path):
    """The archive, and for each kind of node a program of it and the one before it."""
    yield path.read_bytes()
    with zipfile.ZipFile(path) as archive:
        program = json.loads(archive.read(next(name for name in archive.namelist()
                                               if name.endswith("/model.json"))))
    graph = program["graph_module"]["graph"]
    for last in {node["target"]: index for index, node in enumerate(graph["nodes"])}.values():
        nodes = [dict(node, metadata={}) for node in graph["nodes"][max(last - 1, 0):last + 1]]
        made = torch_tensors([node["outputs"] for node in nodes])
        read = sorted(set(torch_tensors([node["inputs"] for node in nodes])) - set(made))
        part = dict(graph, nodes=nodes,
                    inputs=[{"as_tensor": {"name": name}} for name in read],
                    outputs=[{"as_tensor": {"name": name}} for name in made],
                    tensor_values={name: graph["tensor_values"][name] for name in read + made})
        signature = {"input_specs": [{"user_input": {}}] * len(read),
                     "output_specs": [{"user_output": {}}] * len(made)}
        yield dict(program, graph_module={"graph": part, "signature": signature})
