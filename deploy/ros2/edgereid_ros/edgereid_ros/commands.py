"""Enrol, forget and follow, each asked with a text: a bare name, or JSON with a track."""

from typing import Any

import msgspec

from edge_reid import EdgeReidError, Pipeline
from edge_reid.runtime.people import People

KINDS = ("enroll", "forget", "follow")


class _Request(msgspec.Struct, forbid_unknown_fields=True):
    name: str | None = None
    track_id: int | None = None


def obey(kind: str, text: str, pipeline: Pipeline, people: People | None) -> dict[str, Any]:
    """The reply. `people` are those of the last frame."""
    reply = {"command": kind, "request": text}
    try:
        is_json = text.lstrip().startswith("{")
        request = (
            msgspec.json.decode(text, type=_Request) if is_json else _Request(text.strip() or None)
        )
        if kind == "follow":
            pipeline.follow(request.name, track_id=request.track_id)
        elif kind == "forget":
            pipeline.gallery.store.remove(request.name or "")
            pipeline.gallery.refresh()
        else:
            track = _only_track(people) if request.track_id is None else request.track_id
            return reply | {"ok": True, "person_id": pipeline.enroll(request.name or "", track)}
    except (EdgeReidError, msgspec.DecodeError) as error:
        return reply | {"ok": False, "error": str(error)}
    return reply | {"ok": True}


def _only_track(people: People | None) -> int:
    tracks = [] if people is None else people.track_ids.tolist()
    if len(tracks) != 1:
        raise EdgeReidError(f"{len(tracks)} people are in view: give a track_id from {tracks}")
    return int(tracks[0])
