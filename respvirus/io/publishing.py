"""Swaps a folder's old results for new ones, so that no interruption leaves a mixture for good.

The renamings are written down first. After an error or Ctrl-C they are undone at once. After a kill, the next
command to claim the folder completes them.
"""

import json
import shutil
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

from respvirus.io.errors import InputError

_PLAN = "plan.json"

type Move = Sequence[str]  # from and to, relative to the folder


def publish(folder: Path, workspace: Path, old: Sequence[str], new: Mapping[str, Path]) -> dict[str, Path]:
    """Remove the `old` files and move the `new` ones to their names. Returns where others were set aside.

    All paths lie within `folder`, so this only renames, and needs no free space.
    """
    moves = [(folder / name, workspace / "old" / name) for name in old if new.get(name) != folder / name]
    set_aside = {}
    for name, file in sorted(new.items()):
        if (target := folder / name) == file:
            continue
        if name not in old and target.exists(follow_symlinks=False):
            spares = (target.with_stem(f"{target.stem}.kept-{number}") for number in count(1))
            set_aside[name] = next(spare for spare in spares if not spare.exists(follow_symlinks=False))
            moves.append((target, set_aside[name]))
        moves.append((file, target))
    plan = [[path.relative_to(folder).as_posix() for path in move] for move in moves]
    (draft := workspace / "plan.draft").write_text(json.dumps(plan))
    try:
        draft.replace(workspace / _PLAN)
        _carry_out(folder, plan)
    except BaseException:
        _carry_out(folder, [move[::-1] for move in reversed(plan)])
        (workspace / _PLAN).unlink(missing_ok=True)
        raise
    (workspace / _PLAN).unlink()
    tidy(workspace)
    return set_aside


def recover(folder: Path, workspace: Path) -> None:
    """Complete what a killed command had begun to publish, and drop what it had only staged."""
    if (file := workspace / _PLAN).exists():
        try:
            plan = json.loads(file.read_bytes())
            if not all(
                (folder / name).parent.resolve().is_relative_to(folder) for move in plan for name in move
            ):
                raise ValueError
            _carry_out(folder, plan)
        except (ValueError, TypeError):
            raise InputError(
                f"{file} is damaged. Take what you need from its folder, and delete that."
            ) from None
        file.unlink()
    tidy(workspace)


def tidy(workspace: Path) -> None:
    """Delete the workspace, unless it holds results that are halfway through a swap."""
    if not (workspace / _PLAN).exists():
        shutil.rmtree(workspace, ignore_errors=True)


def remove_if_empty(folder: Path) -> None:
    """Remove a folder that holds nothing, and leave any other."""
    with suppress(OSError):
        folder.rmdir()


def _carry_out(folder: Path, plan: Iterable[Move]) -> None:
    """Moves that are already made are skipped, and no move replaces a file."""
    for source, target in plan:
        if (folder / source).exists(follow_symlinks=False) and not (folder / target).exists(
            follow_symlinks=False
        ):
            (folder / target).parent.mkdir(parents=True, exist_ok=True)
            (folder / source).rename(folder / target)
        for parent in Path(source).parents[:-1]:
            remove_if_empty(folder / parent)
