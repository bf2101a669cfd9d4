"""Hard negative mining: false positives of the initial detector become distractors."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from nightmoves.core.parallel import map_in_order
from nightmoves.tracking.detector import PersonDetector
from nightmoves.training.people.annotations import ImageAnnotation, select_background_boxes
from nightmoves.training.people.datasets import ImageCache

_MIN_FALSE_POSITIVE_CONFIDENCE = 0.2


def add_hard_negatives(images: ImageCache, detector: PersonDetector) -> Iterator[ImageAnnotation]:
    def mine_image(index: int) -> ImageAnnotation:
        annotation = images.annotations[index]
        xyxy, confidence = detector(images.get_luma(index).astype(np.float32))
        false_positives = select_background_boxes(
            xyxy[confidence > _MIN_FALSE_POSITIVE_CONFIDENCE], annotation
        )
        return replace(annotation, distractors=np.vstack([annotation.distractors, false_positives]))

    return map_in_order(mine_image, range(len(images.annotations)))
