"""Follows the states that `lying_for`, `present_for` and `absent_for` alert on.

A state belongs to a person, not to a track, because a track's ID may change while the state lasts.
Only time that was observed can end a state, so neither an outage nor a restart does.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from nightmoves.alerts.config import AlertRule
from nightmoves.core.geometry import Box
from nightmoves.core.storage import compute_digest
from nightmoves.tracking.pipeline import MAX_GAP_SECONDS
from nightmoves.tracking.posture import Posture


@dataclass(frozen=True)
class StateConfig:
    debounce_seconds: float = 3.0
    """A person must be up, or in or out of a zone, for this long before that counts."""
    pause_seconds: float = 10.0
    """Presence continues through a shorter absence, and lying through as much sitting."""
    lying_lost_seconds: float = 60.0
    """Lying continues for this long without a track, as a still body is hard to detect."""
    max_presence_gap_seconds: float = 150.0
    """After a longer outage, a presence that has not alerted yet starts again."""
    max_extrapolation_seconds: float = 3600.0
    """For this long into an outage, lying and absence go on counting and can alert."""
    max_emergence_gap: float = 0.5
    """A new track this close to a hidden person is theirs. In lengths of its box's longer side."""


STATE_CONFIG = StateConfig()
_MIN_STEP_SECONDS = 1e-3
"""Marks an episode as unconfirmed in the first frame after an outage too."""


@dataclass(frozen=True)
class Observation:
    """One person in one frame."""

    track_id: int
    box: Box
    posture: Posture
    zones: frozenset[str]


@dataclass
class Episode:
    """One stretch of lying, presence or absence. It is stored. Times are Unix seconds."""

    id: str
    start: float
    track_id: int
    box: Box
    is_alerted: bool = False
    unconfirmed_seconds: float = 0.0
    """The observed time since the state last held."""
    contradicted_seconds: float = 0.0
    """The part of that for which the person was seen in another state."""
    event_id: str | None = None


@dataclass
class Occupancy:
    """Who is in the zones of an `absent_for` rule. It is stored."""

    is_occupied: bool = False
    pending_seconds: float = 0.0
    """For how long the observations have contradicted `is_occupied`."""
    hidden_box: Box | None = None
    """Where someone lay or sat when their track ended, as it does under a blanket."""
    last_occupant: Observation | None = None


@dataclass
class RuleState:
    """All that one rule remembers of one view. It is stored."""

    timestamp: float = 0.0
    """Of the latest observation."""
    people: list[Observation] = field(default_factory=list)
    episodes: list[Episode] = field(default_factory=list)
    occupancy: Occupancy = field(default_factory=Occupancy)

    def shift_times(self, seconds: float) -> None:
        """Follow a step of the system clock."""
        self.timestamp += seconds
        for episode in self.episodes:
            episode.start += seconds


type Transition = Literal["departed", "due", "ended", "lost"]
"""`departed` begins an absence, and causes no alert. `lost` ends a state without evidence."""


@dataclass(frozen=True)
class StateChange:
    transition: Transition
    episode: Episode


class StateTracker:
    """Updates `state` for one state rule and one view of `camera`."""

    def __init__(self, rule: AlertRule, camera: str, state: RuleState) -> None:
        self.rule, self.state = rule, state
        self._camera, self._config = camera, STATE_CONFIG

    def observe_people(self, timestamp: float, people: Sequence[Observation]) -> list[StateChange]:
        state, gap = self.state, timestamp - self.state.timestamp
        is_continuous = 0 <= gap <= MAX_GAP_SECONDS
        step = gap if is_continuous else 0.0
        state.timestamp = timestamp
        if self.rule.absent_for:
            self._update_hidden_person(people, is_continuous=is_continuous)
            changes = [*self._update_absence(people, step)]
        else:
            if self.rule.present_for and gap > self._config.max_presence_gap_seconds:
                state.episodes = [episode for episode in state.episodes if episode.is_alerted]
            changes = [*self._update_episodes(people, step)]
        state.people = [*people]
        return [*changes, *self._mark_due_episodes(timestamp)]

    def advance_outage(self, timestamp: float) -> list[StateChange]:
        """Presence cannot become due unseen, or each passer-by before an outage would alert."""
        silence_seconds = timestamp - self.state.timestamp
        if self.rule.present_for or silence_seconds > self._config.max_extrapolation_seconds:
            return []
        return [*self._mark_due_episodes(timestamp)]

    def _mark_due_episodes(self, timestamp: float) -> Iterator[StateChange]:
        rule, episodes = self.rule, self.state.episodes
        duration = rule.lying_for or rule.present_for or rule.absent_for or 0.0
        for episode in episodes:
            due_timestamp = episode.start + duration
            # Someone who left in the morning must not alert when the rule's hours begin.
            moments = (episode.start, due_timestamp if rule.absent_for else timestamp)
            if (
                timestamp >= due_timestamp
                and not (episode.is_alerted or episode.unconfirmed_seconds)
                and not self.state.occupancy.pending_seconds  # they may just have come back
                and not (rule.present_for and any(other.is_alerted for other in episodes))
                and any(rule.is_active(self._camera, moment) for moment in moments)
            ):
                episode.is_alerted = True
                yield StateChange("due", episode)

    def _is_in_zones(self, person: Observation) -> bool:
        is_included = not self.rule.zones or not person.zones.isdisjoint(self.rule.zones)
        return is_included and person.zones.isdisjoint(self.rule.exclude_zones)

    def _begin_episode(self, start: float, person: Observation) -> Episode:
        episode_id = compute_digest((self._camera, start, person.track_id))
        self.state.episodes.append(
            episode := Episode(episode_id, start, person.track_id, person.box)
        )
        return episode

    def _update_episodes(self, people: Sequence[Observation], step: float) -> Iterator[StateChange]:
        state, confirmed = self.state, list[Episode]()
        if self.rule.present_for:  # One alert stands for everyone who is there until all have left.
            state.episodes = [e for e in state.episodes if e.is_alerted] or state.episodes
        known_ids = {episode.track_id for episode in state.episodes}
        for person in sorted(people, key=lambda person: person.track_id not in known_ids):
            if self._is_in_zones(person) and (self.rule.present_for or person.posture == "lying"):
                episode = self._match_episode(person, confirmed)
                if episode not in confirmed:
                    confirmed.append(episode)
                    episode.track_id, episode.box = person.track_id, person.box
                    episode.unconfirmed_seconds = episode.contradicted_seconds = 0.0
        for episode in [episode for episode in state.episodes if episode not in confirmed]:
            episode.unconfirmed_seconds += max(step, _MIN_STEP_SECONDS)
            if transition := self._find_ending(episode, people, step):
                state.episodes.remove(episode)
                if episode.is_alerted:
                    yield StateChange(transition, episode)

    def _match_episode(self, person: Observation, confirmed: Sequence[Episode]) -> Episode:
        """Return the episode that `person` continues, or a new one."""
        episodes = self.state.episodes
        unconfirmed = [episode for episode in episodes if episode not in confirmed]
        # One lying body may have two tracks, but two who stand in one place are two people.
        neighbours = episodes if self.rule.lying_for else unconfirmed
        candidates = (
            *(episode for episode in episodes if episode.track_id == person.track_id),
            *(episode for episode in neighbours if episode.box.compute_gap(person.box) < 0),
            *(e for e in (unconfirmed if self.rule.lying_for else episodes) if e.is_alerted),
        )
        return candidates[0] if candidates else self._begin_episode(self.state.timestamp, person)

    def _find_ending(
        self, episode: Episode, people: Sequence[Observation], step: float
    ) -> Transition | None:
        config = self._config
        if self.rule.present_for:
            return "ended" if episode.unconfirmed_seconds >= config.pause_seconds else None
        person = self._find_successor(episode, people)
        if person is None:
            return "lost" if episode.unconfirmed_seconds >= config.lying_lost_seconds else None
        episode.track_id, episode.box = person.track_id, person.box
        is_sitting = person.posture == "sitting" and self._is_in_zones(person)
        if is_sitting and episode.is_alerted:  # To sit on the floor is not to be up again.
            episode.unconfirmed_seconds = episode.contradicted_seconds = 0.0
            return None
        episode.contradicted_seconds += step
        timeout = config.pause_seconds if is_sitting else config.debounce_seconds
        return "ended" if episode.contradicted_seconds >= timeout else None

    def _find_successor(
        self, episode: Episode, people: Sequence[Observation]
    ) -> Observation | None:
        """Return the episode's track, or a new one in its place. A helper's is not new."""
        candidates = (
            *(person for person in people if person.track_id == episode.track_id),
            *(p for p in self._select_newcomers(people) if p.box.compute_gap(episode.box) < 0),
        )
        return candidates[0] if candidates else None

    def _select_newcomers(self, people: Sequence[Observation]) -> list[Observation]:
        known_ids = {person.track_id for person in self.state.people}
        return [person for person in people if person.track_id not in known_ids]

    def _update_hidden_person(self, people: Sequence[Observation], *, is_continuous: bool) -> None:
        """Someone who is missing after an outage may have left, so they are not hidden."""
        occupancy, track_ids = self.state.occupancy, {person.track_id for person in people}
        for person in self.state.people if is_continuous else ():
            if person.track_id not in track_ids and self._is_resting(person):
                occupancy.hidden_box = person.box
        if hidden_box := occupancy.hidden_box:
            for person in (*self._select_newcomers(people), *filter(self._is_resting, people)):
                max_gap = self._config.max_emergence_gap * person.box.longer_side
                if person.box.compute_gap(hidden_box) < max_gap:
                    occupancy.hidden_box, occupancy.last_occupant = None, person

    def _is_resting(self, person: Observation) -> bool:
        return person.posture != "upright" and self._is_in_zones(person)

    def _update_absence(self, people: Sequence[Observation], step: float) -> Iterator[StateChange]:
        state, occupancy = self.state, self.state.occupancy
        occupant = next(filter(self._is_in_zones, people), None)
        occupancy.last_occupant = occupant or occupancy.last_occupant
        if bool(occupant or occupancy.hidden_box) == occupancy.is_occupied:
            occupancy.pending_seconds = 0.0
            return
        occupancy.pending_seconds += step
        # A sleeper who was never detected may be seen in bed only briefly, while getting up.
        is_getting_up = not state.episodes and occupant in self._select_newcomers(people)
        if occupancy.pending_seconds < self._config.debounce_seconds and not is_getting_up:
            return
        change_timestamp = state.timestamp - occupancy.pending_seconds
        occupancy.is_occupied, occupancy.pending_seconds = not occupancy.is_occupied, 0.0
        yield from (StateChange("ended", e) for e in state.episodes if e.is_alerted)
        state.episodes = []
        if not occupancy.is_occupied and occupancy.last_occupant:
            episode = self._begin_episode(change_timestamp, occupancy.last_occupant)
            yield StateChange("departed", episode)
