"""Settles who each track is: first which visitor, then whether that visitor is enrolled."""

from collections.abc import Sequence

import numpy as np

from edge_reid.arrays import settle
from edge_reid.runtime.gallery import Gallery
from edge_reid.runtime.store import new_id
from edge_reid.runtime.threshold import least_surprise
from edge_reid.runtime.tracking.track import Track
from edge_reid.runtime.tracking.visitors import Visitor, Visitors

_NEWCOMER_CROPS = 2  # that match nobody, before a track gets an ID of its own
_SEARCH_CROPS = 10  # clean ones, for which a newcomer may still turn out to have been here before
_RETURN_RATE = 0.02  # of newcomers who may be taken for an earlier visitor
_OVERLAP_SECONDS = 0.15  # two tracks seen together for longer are two people
_NAME_CROPS = 3  # before a track is named, unless it is `_CERTAIN`
_CERTAIN = 0.5  # surprise above the threshold
_KEEP_NAME = 0.7  # surprise below the threshold at which a name is taken away again


class Identities:
    """What is seen here never changes the gallery, so a wrong match cannot spoil it."""

    def __init__(self, gallery: Gallery, visitor_seconds: float) -> None:
        self.gallery, self._strangers = gallery, gallery.strangers
        self.visitors = Visitors(gallery.embedder.dimensions, visitor_seconds)

    def update(self, visible: Sequence[Track], time: float) -> None:
        fresh = [track for track in visible if track.samples and track.embedded_at == time]
        for track in visible:
            if track.visitor:
                self.visitors.see(track.visitor, time)
        if fresh:
            self._find_returning(fresh, visible, time)
            self.gallery.refresh()
        for track in fresh:
            track.candidates = self.gallery.nearest(track.appearance)
            if track.visitor is None and track.samples >= _NEWCOMER_CROPS:
                track.visitor = Visitor(first_seen=track.born)
            if track.visitor:
                self.visitors.remember(track.visitor, track.appearance, time)
        if self.gallery.names or any(
            track.visitor and track.visitor.enrolled_id for track in visible
        ):
            self._name(visible)

    def enroll(self, name: str, track: Track, *, keep_crops: bool) -> int:
        visitor = track.visitor = track.visitor or Visitor(first_seen=track.born)
        kept = visitor.enrolled_id and not self.gallery.names.get(visitor.enrolled_id)
        wanted = visitor.person_id if kept else visitor.id
        person = self.gallery.enroll(name, track.crops, keep_crops=keep_crops, person_id=wanted)
        visitor.id, visitor.enrolled_id = new_id(), person  # the gallery now owns their old ID
        self.gallery.refresh()
        track.candidates = self.gallery.nearest(track.appearance)
        return person

    def keep_visitors(self, time: float) -> None:
        for visitor, looks in self.visitors.present(time).items():
            if not visitor.enrolled_id:
                with self.gallery.store.transaction():
                    for look in looks:
                        self.gallery.add_look(None, look, person_id=visitor.id)
                visitor.id, visitor.enrolled_id = new_id(), visitor.id

    def _find_returning(
        self, fresh: Sequence[Track], visible: Sequence[Track], time: float
    ) -> None:
        in_view, claims = {track.visitor for track in visible}, {}
        for track in fresh:
            visitor = track.visitor
            if visitor and (visitor.first_seen < track.born or track.clean_samples > _SEARCH_CROPS):
                continue
            nearest, looks = self.visitors.nearest(
                track.appearance, track.born + _OVERLAP_SECONDS, time
            )
            least = self._strangers.similarity(least_surprise(_RETURN_RATE, looks))
            claims[track] = {
                other: similarity - least
                for other, similarity in nearest.items()
                if other not in in_view and other.first_seen < track.born
            }
        for row, earlier in settle(list(claims.values())):
            track = list(claims)[row]
            if track.visitor:
                self.visitors.forget(track.visitor)
                track.visitor.same_as = earlier
                earlier.enrolled_id = track.visitor.enrolled_id or earlier.enrolled_id
            track.visitor = earlier
            self.visitors.see(earlier, time)

    def _name(self, visible: Sequence[Track]) -> None:
        """Share out the enrolled people among everyone in view, so that no name shows twice."""
        least, claims = self.gallery.min_similarity, {}
        surprise = float(self._strangers.surprise(np.array(least)))
        certain = max(least, self._strangers.similarity(surprise + _CERTAIN))
        kept = min(least, self._strangers.similarity(surprise - _KEEP_NAME))
        for track in visible:
            held = track.visitor and track.visitor.enrolled_id
            bar = least if track.samples >= _NAME_CROPS else certain
            claims[track] = {
                person: similarity - (kept if person == held else bar)
                for person, similarity in track.candidates.items()
                if person in self.gallery.names
            }
            if track.visitor:
                track.visitor.enrolled_id = None
        for row, person in settle(list(claims.values())):
            track = visible[row]
            track.visitor = track.visitor or Visitor(first_seen=track.born)
            track.visitor.enrolled_id = person
