import json
import os
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import nightmoves
from nightmoves.cli import main
from nightmoves.training.motion.config import FineTuningConfig

pytest_plugins = ["flashes"]

settings.register_profile(
    "quick",
    derandomize=True,
    max_examples=30,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")


def pytest_xdist_setupnodes():
    """The workers inherit this setting, and already use every core."""
    os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        base_directory = tmp_path_factory.getbasetemp()
        run_directory = (
            base_directory.parent if "PYTEST_XDIST_WORKER" in os.environ else base_directory
        )
        patch.setenv("NIGHTMOVES_CACHE", str(run_directory / "cache"))
        patch.setenv("NIGHTMOVES_REPLAY", str(run_directory / "replay"))
        patch.setenv("TORCH_HOME", str(tmp_path_factory.mktemp("torch")))
        yield


@pytest.fixture(scope="session")
def real_data_directory():
    """Real clips, split lists and checkpoints, which are not part of the project."""
    directory = os.environ.get("NIGHTMOVES_TEST_DATA")
    if not directory:
        pytest.skip("NIGHTMOVES_TEST_DATA is not set")
    return Path(directory)


@pytest.fixture(scope="session")
def clips_directory(tmp_path_factory):
    """Class directories with four simulated clips each of Jump, Sit and Walk. Read-only."""
    directory = tmp_path_factory.mktemp("clips")
    nightmoves.simulate(
        directory, clips=4, classes="Jump,Sit,Walk", size=(160, 120), fps=15, seed=1
    )
    return directory


@pytest.fixture(scope="session")
def appearance_model_directory(clips_directory, tmp_path_factory):
    """A 3D-SqueezeNet after one epoch on `clips_directory`. Read-only."""
    out = tmp_path_factory.mktemp("appearance") / "look"
    return nightmoves.train(
        clips_directory, out, arch="squeezenet3d", weights="none", size=32, epochs=1
    ).folder


@pytest.fixture(scope="session")
def small_fine_tuning_config():
    return FineTuningConfig(simulated_clip_count=2, performances_per_clip=6)


@pytest.fixture
def few_simulated_clips(monkeypatch, small_fine_tuning_config):
    target = "nightmoves.training.motion.fine_tuning.FINE_TUNING"
    monkeypatch.setattr(target, small_fine_tuning_config)


@pytest.fixture
def skip_graph_export(monkeypatch):
    """Saves the seconds that a motion model's export takes. Load it with `device="cpu"`."""
    monkeypatch.setattr("nightmoves.models.motion.family.MotionFamily.write_graph", lambda *_: None)


@pytest.fixture
def skip_weight_initialization(monkeypatch):
    """Saves drawing the random weights of large networks, for tests that set them all."""
    for name in ("kaiming_normal_", "kaiming_uniform_", "normal_", "trunc_normal_"):
        monkeypatch.setattr(f"torch.nn.init.{name}", lambda tensor, *_, **__: tensor)


@dataclass
class CommandResult:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture
def run_command(capsys):
    """Runs the command line in this process."""

    def run_main(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit_info:
            main([str(argument) for argument in arguments])
        return CommandResult(int(exit_info.value.code or 0), *capsys.readouterr())

    return run_main
