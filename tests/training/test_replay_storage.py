import pytest

from nightmoves.core.errors import ModelError, ResourceUnavailableError
from nightmoves.models.directory import read_card, resolve_model_directory
from nightmoves.training.replay_storage import find_replay_file, store_replay


@pytest.fixture
def card():
    return read_card(resolve_model_directory("sim"))


def test_a_damaged_sample_is_refused(card, tmp_path, monkeypatch):
    monkeypatch.setenv("NIGHTMOVES_REPLAY", str(tmp_path / "replay"))
    card = store_replay(b"sample", card)
    find_replay_file(tmp_path, card).write_bytes(b"other")
    with pytest.raises(ModelError, match="is damaged"):
        find_replay_file(tmp_path, card)


def test_an_unwritable_directory_names_the_variable(card, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("NIGHTMOVES_REPLAY", str(tmp_path / "file/replay"))
    with pytest.raises(ResourceUnavailableError, match="set NIGHTMOVES_REPLAY"):
        store_replay(b"sample", card)
