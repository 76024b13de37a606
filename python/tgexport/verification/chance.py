"""Which results of a program depend on random numbers. A package draws others than PyTorch does."""

from typing import Any

import torch
from torch.fx import GraphModule, Node
from torch.utils import _pytree as pytree

SWITCHES = ("train", "training", "dropout_p")  # an op with one of these off draws nothing


def _draws(node: Node) -> bool:
    if node.op == "get_attr":
        subgraph = getattr(node.graph.owning_module, str(node.target))
        return isinstance(subgraph, GraphModule) and any(map(_draws, subgraph.graph.nodes))
    if torch.Tag.nondeterministic_seeded not in getattr(node.target, "tags", ()):
        return False
    parameters = node.target._schema.arguments  # type: ignore[union-attr]
    values = {p.name: p.default_value for p in parameters}
    values |= dict(zip(list(values), node.args, strict=False)) | dict(node.kwargs)
    return all(values.get(switch, True) for switch in SWITCHES)


def _marks(node: Node) -> set[Any]:
    """The node, and the memory of its results, through which a write reaches other nodes."""
    tensors = filter(torch.is_tensor, pytree.tree_leaves(node.meta.get("val")))
    return {node, *(tensor.untyped_storage()._cdata for tensor in tensors)}


def random_leaves(program: Any) -> tuple[list[bool], list[bool]]:
    """For each output, and each leaf of the arguments after the call."""
    nodes, touched, count = list(program.graph.nodes), set[Any](), -1
    while count != len(touched):  # state takes chance into the next call
        count = len(touched)
        for node in nodes[:-1]:
            if _draws(node) or any(_marks(operand) & touched for operand in node.all_input_nodes):
                touched |= _marks(node)

    def of_users(values: Any, specs: Any) -> list[bool]:
        return [
            isinstance(value, Node) and bool(_marks(value) & touched)
            for value, spec in zip(values, specs, strict=False)
            if spec.kind.name == "USER_INPUT"
            or (spec.kind.name == "USER_OUTPUT" and not isinstance(value, str | None))
        ]

    signature = program.graph_signature
    return of_users(nodes[-1].args[0], signature.output_specs), of_users(
        nodes, signature.input_specs
    )
