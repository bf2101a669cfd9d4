"""The structure of `models/`. Imports inside functions count too."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import nightmoves

SOURCE_ROOT = Path(nightmoves.__file__).parents[1]


def read_import_graph():
    graph = {}
    for path in (SOURCE_ROOT / "nightmoves/models").rglob("*.py"):
        module = ".".join(path.relative_to(SOURCE_ROOT).with_suffix("").parts)
        nodes = ast.walk(ast.parse(path.read_text("utf-8")))
        graph[module] = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    return graph


def test_models_have_no_import_cycle():
    order = list(TopologicalSorter(read_import_graph()).static_order())  # raises CycleError
    assert order.index("nightmoves.models.motion.family") < order.index("nightmoves.models.weights")


def test_models_never_detect_or_track_people():
    imports = set().union(*read_import_graph().values())
    assert {name for name in imports if name.startswith("nightmoves.tracking")} == {
        "nightmoves.tracking.pose",  # keypoints inside given boxes
        "nightmoves.tracking.tubelets",  # the Tubelet record and its config
    }
