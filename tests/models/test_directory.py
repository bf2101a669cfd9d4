import json
import shutil

import numpy as np
import pytest

import nightmoves
from nightmoves.core.errors import ModelError
from nightmoves.core.runtime import BUNDLED_DIRECTORY
from nightmoves.models.directory import read_card
from nightmoves.models.weights import load_network


def corrupt_file(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2 : len(data) // 2 + 2**16] = bytes(2**16)
    path.write_bytes(data)


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("temperature", "0.75", "temperature"),
        ("temperature", 0, "temperature"),
        ("temperature", float("inf"), "temperature"),
        ("temperature", float("nan"), "temperature"),
        ("labels", "Walk", "labels"),
        ("labels", ["Walk"], "labels"),
        ("labels", ["Walk", "walk"], "listed twice"),
        ("enhancer", "magic", "magic"),
        ("format_version", 0, "format_version"),
        ("format_version", "2", "format_version"),
        ("preprocessing", {"flow": {"cells": -1}}, "flow.cells"),
        ("preprocessing", None, "preprocessing"),
        ("trained_on", {"groups": [1]}, "groups"),
    ],
)
def test_a_bad_value_in_a_card_is_named(tmp_path, key, value, cause):
    card = json.loads((BUNDLED_DIRECTORY / "sim/model.json").read_bytes())
    (tmp_path / "model.json").write_text(json.dumps(card | {key: value}))
    with pytest.raises(ModelError, match=f"model.json is not a readable model card.*{cause}"):
        nightmoves.Model(tmp_path)


@pytest.mark.parametrize(
    ("file", "load_model"),
    [
        ("model.onnx", nightmoves.Model),
        ("model.onnx", nightmoves.export),
        ("weights.safetensors", lambda directory: load_network(directory, read_card(directory))),
    ],
)
def test_a_damaged_file_is_rejected(tmp_path, file, load_model):
    directory = shutil.copytree(BUNDLED_DIRECTORY / "default", tmp_path / "model")
    corrupt_file(directory / file)
    with pytest.raises(ModelError, match=f"{file} is damaged"):
        load_model(directory)


def test_a_damaged_kind_graph_is_rejected(tmp_path):
    directory = shutil.copytree(BUNDLED_DIRECTORY / "kind", tmp_path / "kind")
    corrupt_file(directory / "kind.onnx")
    with pytest.raises(ModelError, match=r"kind\.onnx is damaged"):
        nightmoves.enhance(np.zeros((16, 16, 3), np.uint8), "kind", weights=directory)
