"""The preprocessing settings of a motion model. `name=` gives a field's key in the card."""

from msgspec import Struct, field

from nightmoves.core.arrays import PositiveInt
from nightmoves.models.motion.flow import FlowConfig
from nightmoves.models.motion.keypoints import PoseConfig
from nightmoves.tracking.tubelets import WHOLE_FRAME_SIDE, TubeletConfig


class MotionConfig(Struct, frozen=True):
    flow: FlowConfig = field(default_factory=FlowConfig)
    pose: PoseConfig | None = None
    """None for a model without a pose stream."""
    tubelets: TubeletConfig = field(default_factory=TubeletConfig)
    whole_frame_side: int = WHOLE_FRAME_SIDE
    """A clip whose shorter side has at most this many pixels is read uncropped, as one actor."""
    window_steps: PositiveInt = 40
    """The length of a window, in flow steps."""
    hop_steps: PositiveInt = 20
    """The distance between the starts of consecutive windows, in flow steps."""
    min_steps: int = field(default=8, name="fewest_steps")
    """A window with fewer measured flow steps is too short to show an action."""
    motion_threshold: float = field(default=0.02, name="still_cells")
    """A window has motion if any flow component exceeds this many cells a step."""
