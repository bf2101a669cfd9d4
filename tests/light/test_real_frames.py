from itertools import islice

import oracles
import pytest
import torch

import nightmoves
from nightmoves.light.kind.checkpoints import read_official_checkpoints
from nightmoves.light.kind.enhancer import normalize_min_max
from nightmoves.video.reader import read_frames


def read_frame(path, index=20):
    return next(islice(read_frames(path), index, None)).rgb()


@pytest.mark.parametrize("method", ["lime", "bimef"])
def test_iterative_solver_matches_direct_solver_on_real_frames(real_data_directory, method):
    for path in sorted(real_data_directory.glob("arid6/train/*/*"))[::20]:
        frame = read_frame(path)
        assert (
            oracles.compute_psnr(
                nightmoves.enhance(frame, method), getattr(oracles, f"enhance_{method}")(frame)
            )
            >= 40
        )


def test_official_decomposition_reconstructs_frame(real_data_directory):
    image = normalize_min_max(read_frame(real_data_directory / "arid6/train/Run/Run_11_1.mp4"))
    with torch.no_grad():
        layers = read_official_checkpoints(real_data_directory / "kind").decomposition(
            torch.from_numpy(image).permute(2, 0, 1)[None]
        )
    rebuilt = (layers[0] * layers[1])[0].permute(1, 2, 0).numpy()
    assert oracles.compute_psnr(255 * rebuilt, 255 * image) > 35
