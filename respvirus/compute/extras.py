"""The optional dependencies, as pyproject.toml declares them."""

from importlib.metadata import PackageNotFoundError, requires, version

from packaging.requirements import Requirement

from respvirus.io import InputError


def require_extra(extra: str, user: str) -> None:
    """Refuse unless all its packages are there, in versions that work.

    The command names the packages. Ours is not on PyPI, and there may be no clone to install from.
    """
    declared = map(Requirement, requires("respvirus") or ())
    needed = [each for each in declared if str(each.marker) == f'extra == "{extra}"']
    if not all(map(_is_met, needed)):
        packages = " ".join(f'"{each.name}{each.specifier}"' for each in needed)
        raise InputError(
            f'{user} needs the extra "{extra}". Install it with `pip install {packages}` '
            f"(or `uv pip install`), or in a clone with `uv sync --extra {extra}`."
        )


def _is_met(requirement: Requirement) -> bool:
    try:
        return requirement.specifier.contains(version(requirement.name), prereleases=True)
    except PackageNotFoundError:
        return False
