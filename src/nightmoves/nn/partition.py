"""Splitting a network at a layer, into a frozen trunk and a trainable tail."""

from collections.abc import Collection, Iterable

from torch import nn
from torch.fx import Graph, GraphModule, Node, Tracer


def split_network(network: nn.Module, layers: Collection[str]) -> tuple[GraphModule, GraphModule]:
    """The trunk, which returns a tuple of the outputs of `layers`, and the tail, which takes them.

    Both share their submodules with `network`, so training the tail trains the network.
    """
    graph = _ParentTracer(layers).trace(network)
    layer_nodes = [n for n in graph.nodes if n.op == "call_module" and n.target in layers]
    if len({node.target for node in layer_nodes}) < len(layers):
        raise ValueError("the forward pass does not call it")
    trunk_nodes = _collect_ancestors(layer_nodes)
    outputs = [n for n in graph.nodes if n in trunk_nodes and not trunk_nodes >= n.users.keys()]
    if not set(outputs) <= set(layer_nodes):
        raise ValueError("a skip connection bypasses it")

    trunk, tail = Graph(), Graph()
    trunk_copies: dict[Node, Node] = {}
    tail_copies = {node: tail.placeholder(node.name) for node in outputs}
    for node in graph.nodes:
        if node in trunk_nodes:
            trunk_copies[node] = trunk.node_copy(node, trunk_copies.__getitem__)
        elif node.op != "placeholder":
            tail_copies[node] = tail.node_copy(node, tail_copies.__getitem__)
    trunk.output(tuple(trunk_copies[node] for node in outputs))
    return GraphModule(network, trunk), GraphModule(network, tail)


def _collect_ancestors(nodes: Iterable[Node]) -> set[Node]:
    """Including `nodes` themselves."""
    ancestors, pending = set[Node](), list(nodes)
    while pending:
        if (node := pending.pop()) not in ancestors:
            ancestors.add(node)
            pending += node.all_input_nodes
    return ancestors


class _ParentTracer(Tracer):
    """Traces only the modules that contain one of `layers`, so the others may use control flow."""

    def __init__(self, layers: Collection[str]) -> None:
        super().__init__()
        self._layers = layers

    def is_leaf_module(self, m: nn.Module, module_qualified_name: str) -> bool:
        return not any(layer.startswith(f"{module_qualified_name}.") for layer in self._layers)
