from types import SimpleNamespace

import oracles
import pytest
from media import create_sliding_square_images, encode_video

import nightmoves
from nightmoves.light.enhancers import Enhancer
from nightmoves.store.events import Media
from nightmoves.store.media import write_excerpt
from nightmoves.video.frames import resize_image
from nightmoves.video.reader import read_frames


@pytest.mark.parametrize(
    ("size", "expected_size"), [((1280, 720), (768, 432)), ((320, 240), (320, 240))]
)
def test_an_excerpt_is_the_small_original_brightened(tmp_path, size, expected_size):
    dark = [resize_image(image // 6, size) for image in create_sliding_square_images([0, 0.1, 0.2])]
    source = encode_video(tmp_path / "night.mp4", dark, fps=10)
    event = SimpleNamespace(label="walking", start=0, end=0.3, clock=None, camera="yard", id="1")
    media = write_excerpt(tmp_path, event, read_frames(source), Media())
    small = [resize_image(frame.rgb(), expected_size) for frame in read_frames(source)]
    *_, bright = Enhancer().enhance_images(small)
    assert (
        oracles.compute_psnr(nightmoves.read_video(tmp_path / media.original)[-1], small[-1]) > 40
    )
    assert oracles.compute_psnr(nightmoves.read_video(tmp_path / media.excerpt)[-1], bright) > 30
