import pickle
import shutil

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

import nightmoves
from nightmoves import ClipDataset
from nightmoves.models.appearance.windows import extract_appearance_windows


@pytest.mark.parametrize("enhancer", [None, "gic", "lime"])
def test_a_test_clip_equals_the_models_input(clips_directory, appearance_model_directory, enhancer):
    model = nightmoves.Model(appearance_model_directory)
    transform = model.card.preprocessing
    data = ClipDataset(
        clips_directory,
        train=False,
        size=32,
        enhance=enhancer,
        mean=transform.mean,
        std=transform.deviation,
    )
    clip, label = data[5]
    with nightmoves.VideoReader(data.clips[5].path) as video:
        window = next(extract_appearance_windows(video, transform, enhancer))
    assert (len(data), data.labels[label], clip.shape) == (12, "Sit", (3, 16, 32, 32))
    assert np.array_equal(clip, window.inputs[0])


@pytest.mark.filterwarnings("ignore:This (DataLoader|process)")
def test_workers_follow_the_seed_and_differ_from_epoch_to_epoch(clips_directory):
    data = pickle.loads(
        pickle.dumps(ClipDataset(clips_directory, frames=4, size=24, enhance="auto"))
    )
    data[0]  # the parent has used the decoder and the cache before it forks

    def read_epochs():
        torch.manual_seed(0)
        loader = DataLoader(data, batch_size=6, num_workers=2)
        return [torch.cat([clips for clips, _ in loader]) for _ in range(2)]

    (first, second), (repeated, _) = read_epochs(), read_epochs()
    assert (first.shape, first.dtype) == ((12, 3, 4, 24, 24), torch.float32)
    assert torch.equal(first, repeated)
    assert not torch.equal(first, second)


def test_subsets_and_labels(clips_directory, tmp_path):
    directory = shutil.copytree(clips_directory, tmp_path / "data")
    nightmoves.split_dataset(directory, directory / "lists")
    train, test = (
        ClipDataset(nightmoves.Data(directory, 1), train=is_training)
        for is_training in (True, False)
    )
    assert (len(train), len(test), {*train.clips} & {*test.clips}) == (9, 3, set())
    assert ClipDataset(clips_directory, size=8, labels=["Run", "walk", "sit", "jump"])[0][1] == 3
    for invalid_options in (
        {"labels": ["Sit"]},
        {"frames": 0},
        {"enhance": "x"},
        {"std": (0, 0, 0)},
    ):
        with pytest.raises(nightmoves.UsageError):
            ClipDataset(clips_directory, **invalid_options)


def test_a_video_is_read_as_an_array(clips_directory):
    clip = next(clips_directory.glob("Sit/*"))
    frames = nightmoves.read_video(clip)
    assert (frames.shape[1:], frames.dtype) == ((120, 160, 3), np.uint8)
    assert nightmoves.predict(frames, fps=15).label == nightmoves.predict(clip).label
