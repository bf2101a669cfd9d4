import pytest
import torch
from torch import nn

from nightmoves.core.errors import UsageError
from nightmoves.core.parallel import ignore_progress
from nightmoves.nn import trainer
from nightmoves.nn.launcher import is_launched_externally
from nightmoves.nn.schedule import Hardware, TrainingSchedule


def build_stage(**options):
    def compute_loss(network, batch):
        return sum(parameter.sum() for parameter in network.parameters())

    schedule = TrainingSchedule(1, 2, 0.1, optimiser="paper")
    return trainer.Stage("training", schedule, lambda: [{"x": 0}] * 2, compute_loss, **options)


def test_named_parameters_learn_at_their_own_rate(tmp_path):
    network = nn.ParameterDict({name: torch.zeros(1) for name in ("body", "head")})
    trainer.fit_stage(
        network,
        build_stage(rate_multipliers={"he": 5}),
        Hardware(device="cpu"),
        tmp_path,
        ignore_progress,
    )
    assert network["head"].item() == pytest.approx(5 * network["body"].item())
    assert network["body"] < 0


@pytest.mark.parametrize(("device", "changed"), [("cpu", True), ("mps", False)])
def test_3d_kernels_keep_their_layout_for_mps(device, changed):
    module = trainer._TrainingModule(
        nn.Conv3d(2, 2, 3), build_stage(), ignore_progress, torch.device(device)
    )
    assert module.network.weight.is_contiguous() != changed


def test_srun_must_start_one_task_or_one_for_each_device(monkeypatch):
    monkeypatch.setenv("SLURM_STEP_NUM_TASKS", "2")
    assert is_launched_externally(Hardware(devices=2))
    assert not is_launched_externally(Hardware())
    with pytest.raises(UsageError, match="2 tasks for 4 devices"):
        is_launched_externally(Hardware(devices=4))


def test_one_slurm_task_does_not_shrink_a_run_to_one_device(tmp_path, monkeypatch):
    for name, value in {"NTASKS": 1, "PROCID": 0, "LOCALID": 0, "NODEID": 0}.items():
        monkeypatch.setenv(f"SLURM_{name}", str(value))
    hardware = Hardware(device="cpu", devices=2)
    assert (
        trainer._create_trainer(build_stage(), hardware, tmp_path / "a.ckpt", tmp_path).world_size
        == 2
    )
