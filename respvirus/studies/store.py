"""Finished model runs, kept in the output folder as they arrive, so that interrupted work can go on.

`Store` has the rules for studies, fits and sensitivity analyses alike. A subclass adds only a file format.
"""

import hashlib
import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any, ClassVar, Self

from respvirus.compute.fingerprint import code_digest, users_code
from respvirus.io import InputError
from respvirus.io.output import Output, claim
from respvirus.io.provenance import command_of
from respvirus.scenario import Scenario

_log = logging.getLogger(__name__)


class Store:
    """The runs in a claimed output folder. Earlier results stay there until new ones are published."""

    holds: ClassVar[str]  # what messages call its runs
    commands: ClassVar[tuple[str, ...]]  # those that keep runs in this format

    def __init__(self, output: Output, command: str, *, resume: bool, overwrite: bool) -> None:
        self.output, self.command, self.resume, self.overwrite = output, command, resume, overwrite
        self.folder = output.path.absolute()

    def has_runs(self) -> bool:
        """Whether there is anything to go on from."""
        raise NotImplementedError

    @classmethod
    @contextmanager
    def open(
        cls, out: str | Path | None, command: str, *, resume: bool, overwrite: bool
    ) -> Iterator[Self | None]:
        """Claim the folder for the block, or give None if there is no folder.

        Args:
            out: The output folder.
            command: As run.json will name it.
            resume: Go on from the runs that it holds. If there are none, this begins.
            overwrite: Replace the results that it holds, once the new ones are complete. With `resume`,
                runs that do not fit the inputs are dropped and not refused.
        """
        if out is None:
            if resume or overwrite:
                raise InputError("`resume` and `overwrite` need a folder. Give `out`.")
            yield None
            return
        with claim(out, command) as output:
            store = cls(output, command, resume=resume, overwrite=overwrite)
            if (found := store.has_runs()) and not (resume or overwrite):
                raise InputError(
                    f"The folder '{out}' holds {cls.holds}. Add --resume to go on with them or "
                    "--overwrite to replace them, or choose another --out."
                )
            # Resuming replaces the results of these runs, but not those of another kind of work.
            output.check(overwrite=overwrite or (found and command_of(store.folder) in (None, *cls.commands)))
            try:
                yield store
            except KeyboardInterrupt:
                if store.has_runs():
                    _log.warning("The %s are kept. To go on, add --out %s --resume.", cls.holds, out)
                raise


def digest(scenario: Scenario, *others: Any) -> str:
    """Of all that a run depends on. It leaves out the number of replicates, so that more can be added."""
    code = scenario_code(scenario)
    text = json.dumps([scenario.describe() | {"replicates": None}, code, others], default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def scenario_code(scenario: Scenario) -> dict[str, str]:
    """Digests of the code that a run of this scenario executes: the model's, and the user's own classes."""
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numpy", "scipy"))
    own = users_code([*scenario.classes, *map(type, (*scenario.viruses, *scenario.interventions))])
    return {"respvirus": f"{code_digest('respvirus.model')} with {libraries}", **own}
