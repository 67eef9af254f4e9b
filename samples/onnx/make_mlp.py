"""Writes mlp.onnx: two layers whose weights are inputs, as an export without parameters has."""

import onnx
from onnx import helper


def tensor(name, shape):
    return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT16, shape)


graph = helper.make_graph(
    [helper.make_node("MatMul", ["x", "up.weight"], ["h"], "up"),
     helper.make_node("Relu", ["h"], ["a"], "act"),
     helper.make_node("MatMul", ["a", "down.weight"], ["y"], "down")],
    "mlp",
    [tensor("x", [8, 2048, 4096]), tensor("up.weight", [4096, 14336]),
     tensor("down.weight", [14336, 4096])],
    [tensor("y", [8, 2048, 4096])])
onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), "mlp.onnx")
