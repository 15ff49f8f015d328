"""One gallery for many robots: each works on a local copy, kept in step with PostgreSQL."""

from edge_reid.runtime.fleet.store import FleetStore

__all__ = ["FleetStore"]
