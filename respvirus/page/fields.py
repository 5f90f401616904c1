"""Controls for single keys of the plan. Each shows the value in force, or what is being typed."""

import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, cast

import solara
import tomli_w
from solara.components.input import use_change

from respvirus.io import InputError
from respvirus.page.plan import Key, Plan

v = solara.v


@dataclass(frozen=True)
class Editor:
    plan: Plan
    change: Callable[[Callable[[Plan], Plan]], None]
    refusals: int  # each one puts the sliders back

    def set(self, key: Key, value: Any) -> None:
        self.change(lambda plan: plan.edited(key, value))


def written(value: Any) -> str:
    """As in a scenario file, on one line, and without quotes around plain words."""
    if value is None or isinstance(value, str):
        return value or ""
    return _inline(value)


def _inline(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_inline(key)} = {_inline(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_inline, value)) + "]"
    return tomli_w.dumps({"x": value}).removeprefix("x = ").strip()


def parsed(text: str) -> Any:
    """The reverse of `written`."""
    try:
        return tomllib.loads(f"x = {text.strip().replace('−', '-')}")["x"]
    except tomllib.TOMLDecodeError:
        return text.strip() or None


@solara.component
def Field(label: str, value: Any, on_text: Callable[[str], None], labelled: bool = True) -> None:
    """It acts on Enter, or when it is left."""
    typed, set_typed = solara.use_state(cast(str | None, None))
    in_force = written(value)

    def submit(text: str) -> None:
        if text != in_force:
            on_text(text)
        set_typed(None)

    field = v.TextField(
        v_model=in_force if typed is None else typed,
        on_v_model=set_typed,
        label=label if labelled else "",
        attributes={"aria-label": label},
        class_="wide" if isinstance(value, dict | list) else "",
        dense=True,
        hide_details=True,
    )
    use_change(field, submit)


@solara.component
def Number(editor: Editor, key: Key, label: str, labelled: bool = True) -> None:
    def number(text: str) -> float:
        if type(value := parsed(text)) not in (int, float):
            raise InputError(f"{label}: '{text}' is not a number. Write it like 2000, 0.25 or 1e-5.")
        return value

    def submit(text: str) -> None:
        editor.change(lambda plan: plan.edited(key, number(text)))

    Field(label, editor.plan.get(key), submit, labelled)


@solara.component
def Dial(editor: Editor, key: Key, label: str, low: float, high: float, step: float) -> None:
    """A slider over the usual range, and a field for any value."""
    with solara.Div(classes=["dial"]):
        solara.Text(label)
        Slider(editor, key, low, high, step).key(f"slider-{editor.refusals}")
        Number(editor, key, label, labelled=False)


@solara.component
def Slider(editor: Editor, key: Key, low: float, high: float, step: float) -> None:
    """Unlike Solara's, it acts only when it is let go."""
    value = min(max(editor.plan.get(key), low), high)
    slider = v.Slider(
        value=value, min=low, max=high, step=step, thumb_label=True, dense=True, hide_details=True
    )
    v.use_event(slider, "change", lambda _widget, _event, chosen: editor.set(key, chosen))
