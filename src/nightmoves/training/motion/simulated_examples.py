"""Training examples from the simulator, computed once and cached."""

from collections.abc import Collection, Sequence
from functools import partial

import numpy as np

from nightmoves.core.arrays import FloatArray
from nightmoves.core.cache import compute_source_digest, get_or_compute
from nightmoves.core.parallel import ProgressCallback, map_in_order, report_progress
from nightmoves.models.motion.flow import FlowConfig, compute_flow_steps, stack_flow_steps
from nightmoves.simulation.clips import ClipSpec
from nightmoves.simulation.performances import Performance, generate_performances
from nightmoves.training.motion.examples import Example
from nightmoves.video.codec import compress_frames
from nightmoves.video.frames import iter_array_frames

# The probability of each frame size and rate: for whole frames, and for a mounted camera's crops.
_FRAME_SIZES = {(160, 120): 0.85, (184, 104): 0.12, (104, 184): 0.03}
_FRAME_RATES = {15.0: 0.72, 12.5: 0.04, 10.0: 0.11, 7.5: 0.05, 5.0: 0.08}
_CROP_SIZES = {(160, 120): 0.42, (184, 104): 0.23, (112, 84): 0.17, (80, 60): 0.18}
_CROP_RATES = {15.0: 0.57, 12.5: 0.1, 10.0: 0.2, 7.5: 0.06, 5.0: 0.07}
_H264_PROBABILITY = 0.55
_H264_QUANTISER_RANGE = (8, 27)
_MPEG4_PROBABILITY = 0.1
_MPEG4_QUANTISER_RANGE = (1, 3)
_SIMULATION_SOURCES = (
    "simulation",
    "video",
    "light",
    "models/motion/flow.py",
    "training/motion/simulated_examples.py",
)
"""A change to any of these invalidates the cached flow."""
_PERFORMANCES_PER_CACHE_ENTRY = 50  # of each label


def load_simulated_examples(
    specs: Sequence[ClipSpec], config: FlowConfig, progress: ProgressCallback
) -> list[Example]:
    code_digest = compute_source_digest(*_SIMULATION_SOURCES)

    def load_example(spec: ClipSpec) -> Example:
        key = f"{spec.action.label} {spec.seed} {spec.index} {config} {code_digest}"
        return Example(spec.action.label, get_or_compute(key, lambda: simulate_flow(spec, config)))

    examples = map_in_order(load_example, specs)
    return list(report_progress(examples, "Simulating", len(specs), progress))


def load_simulated_performances(
    labels: Collection[str], count: int, progress: ProgressCallback
) -> list[Performance]:
    """Return about `count` performances of each label."""
    chunk_size = min(count, _PERFORMANCES_PER_CACHE_ENTRY)
    key = f"{sorted(labels)} {compute_source_digest('simulation')} {chunk_size}"
    seeds = range(count // chunk_size)
    chunks = (
        get_or_compute(f"{key} {seed}", partial(generate_performances, labels, chunk_size, seed))
        for seed in seeds
    )
    return [
        performance
        for chunk in report_progress(chunks, "Posing", len(seeds), progress)
        for performance in chunk
    ]


def simulate_flow(spec: ClipSpec, config: FlowConfig) -> FloatArray:
    """Render the clip through a codec and the real flow estimator, to include their artefacts."""
    rng = spec.create_rng("format")
    size = _sample_key(_CROP_SIZES if spec.mounted else _FRAME_SIZES, rng)
    fps = _sample_key(_CROP_RATES if spec.mounted else _FRAME_RATES, rng)
    luma = np.stack(list(spec.render_images(size, fps, colour=False)))
    if (codec_draw := rng.random()) < _H264_PROBABILITY:
        luma = compress_frames(luma, "libx264", int(rng.integers(*_H264_QUANTISER_RANGE)))
    elif codec_draw < _H264_PROBABILITY + _MPEG4_PROBABILITY:
        luma = compress_frames(luma, "mpeg4", int(rng.integers(*_MPEG4_QUANTISER_RANGE)))
    steps = compute_flow_steps(iter_array_frames(luma, fps), config)
    return stack_flow_steps(steps, config).astype(np.float16)


def _sample_key[Key](probabilities: dict[Key, float], rng: np.random.Generator) -> Key:
    return list(probabilities)[rng.choice(len(probabilities), p=list(probabilities.values()))]
