"""What this machine can hold and run."""

from pathlib import Path

import joblib
import psutil

from respvirus.io import InputError


def cores() -> int:
    """Those that this process may use, within a container's quota."""
    return joblib.cpu_count()


def free_memory() -> int:
    free = psutil.virtual_memory().available
    limit = Path("/sys/fs/cgroup/memory.max")  # a container's own limit, which psutil does not see
    if limit.is_file() and (text := limit.read_text().strip()).isdigit():
        return min(free, int(text))
    return free


def require_memory(needed: float, what: str, cure: str) -> None:
    if needed > (free := free_memory()):
        raise InputError(
            f"{what} would need about {needed / 1e9:,.1f} GB, and {free / 1e9:,.1f} GB is free. {cure}"
        )
