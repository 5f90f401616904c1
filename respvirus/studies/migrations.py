"""Brings the content of an older saved run up to today's format, one version at a time."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from respvirus.config.ages import FIRST_CLASS
from respvirus.recording.replicate import completed
from respvirus.state.checkpoint import decoded
from respvirus.state.events import TRANSITION


def read_state(about: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> dict[str, Any]:
    """The state that a saved run of any version holds, as `CityModel.export_state` gives it today."""
    state = decoded(about.get("state"), arrays)
    for migrate in MIGRATIONS[about["format_version"] - 1 :]:
        state = migrate(state, about, arrays)
    return state


def _from_version_1(_: None, about: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> dict[str, Any]:
    """It had no tree of state, only arrays with dotted names and some keys in the header."""
    state: dict[str, Any] = {}
    for name in set(arrays) - {"about"}:
        *parents, last = name.split(".")
        branch = state
        for parent in parents:
            branch = branch.setdefault(parent, {})
        branch[last] = arrays[name]
    infections, absences = state["events"]["infections"], state["events"]["absences"]
    infections["setting"] = infections.pop("place")
    absences |= {key: state["population"][key][absences["person"]] for key in ("group", "setting", "teacher")}
    for events in infections, absences:
        events["age_class"] = FIRST_CLASS[events["age"]]
    carriers = state["carriers"]
    carriers["age_class"] = FIRST_CLASS[state["population"]["age"][carriers["person"]]]
    state["people"]["immunity"] = state["people"].pop("immune_from")
    state["levers"]["mixing"] = np.ones_like(state["levers"]["attendance"])
    handles = state["levers"]["first_day"].size  # its modifiers go on losing no days
    state["levers"] |= {"cause": np.full(handles, -1), "series": np.full(handles, ""), "in_use": 1}
    state["levers"]["confined"] = np.zeros((0, 3), np.int64)
    # Its severe outcomes were counted at infection, so none of its infections waits for one.
    state["history"] = {**completed(state["history"]), "spent_ahead": {}}
    state["history"]["by_place"] = np.pad(
        state["history"]["by_place"], ((0, 0), (0, 0), (0, 1))
    )  # no community
    none = {"person": np.zeros(0, TRANSITION["person"])}
    version, internal, gaussian = about["random"]
    return {
        **{part: state[part] for part in ("population", "people", "levers", "introduced")},
        "day": about["day"],
        "replicate": int(state["history"]["number"]),
        "seeds": about["seeds"],
        "rng": about["rng"],
        "random": (version, tuple(internal), gaussian),
        "today": about["today"],
        "infected": about["carriers"],
        "courses": carriers,
        "events": [infections, none, none, absences],
        "history": state["history"] | {"absences": state["absences"] | {"begun": about["spells_begun"]}},
        "schedule": [
            own | {"memory": decoded(own["memory"], arrays), "since": 0, "has_begun": True}
            for own in about["running"]
        ],
        "processes": {},
    }


MIGRATIONS = [_from_version_1]
