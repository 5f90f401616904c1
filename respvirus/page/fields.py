"""Single controls. Each shows the value in force, or what was typed and why that was refused."""

import json
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, cast

import solara

from respvirus.io import InputError
from respvirus.page.plan import Key, Plan

type Span = tuple[float, float, float]  # a slider's lowest value, highest value and step


@dataclass(frozen=True)
class Editor:
    """The plan in force, and a function that applies an edit to it or raises an `InputError`."""

    plan: Plan
    change: Callable[[Callable[[Plan], Plan]], None]

    def set(self, key: Key, value: Any) -> None:
        """Change one value, or remove it if it is None."""
        self.change(lambda plan: plan.edited(key, value))


@solara.component_vue("field.vue", vuetify=False)
def _Input(
    label: str,
    kind: str,
    value: str,
    choices: str,
    span: list[float],
    hint: str,
    refusal: str,
    event_submit: Callable[[str], None],
) -> None:
    """The browser's own control of this `kind`."""


@solara.component_vue("adder.vue", vuetify=False)
def _Adder(label: str, choices: list[Any], refusal: str, event_add: Callable[[str], None]) -> None:
    """A choice, or a text if there are no `choices`, and a button."""


@solara.component_vue("button.vue", vuetify=False)
def _Button(label: str, name: str, event_press: Callable[[str], None]) -> None:
    """It counts a double click as one."""


def number(text: str, *, whole: bool = False) -> float:
    """What was typed in a field for a number."""
    try:
        value = float(text.strip().replace("−", "-"))
    except ValueError:
        value = math.nan
    if math.isnan(value) or (whole and not value.is_integer()):
        what = "a whole number, like 2000" if whole else "a number, like 2000, 0.25 or 1e-5"
        raise InputError(f"Write {what}.")
    return int(value) if whole else value


def in_plain_words(refusal: InputError, key: str) -> str:
    """Without the way to `key` in a scenario file, since the message stands by that key's field."""
    *places, message = str(refusal).split(": ")
    own = [i for i, place in enumerate(places) if " " not in place and key in place.split(".")]
    words = ": ".join([*places[own[-1] + 1 if own else 0 :], message])
    return words[:1].upper() + words[1:]


def _use_refusal(
    action: Callable[[str], None], key: str, value: Any
) -> tuple[Callable[[str], None], str, str]:
    """`action` made safe, with the text that it last refused and why. A new `value` clears them."""
    refused, set_refused = solara.use_state(cast(tuple[Any, str, str] | None, None))

    def attempt(text: str) -> None:
        try:
            action(text)
            set_refused(None)
        except InputError as error:
            set_refused((value, text, f"{in_plain_words(error, key)} Nothing was changed."))

    return (attempt, *refused[1:]) if refused and refused[0] == value else (attempt, "", "")


@solara.component
def Field(
    label: str,
    value: Any,
    on_text: Callable[[str], None],
    key_name: str = "",
    kind: str = "text",
    choices: Mapping[str, str] | None = None,
    span: Span | None = None,
    hint: str = "",
) -> None:
    """Text, a date, a checkbox, one of `choices`, or text with a slider over `span`."""
    submit, typed, refusal = _use_refusal(on_text, key_name, value)
    kind = "select" if choices else "slider" if span else kind
    shown = typed if refusal else _written(value)
    _Input(
        label=label,
        kind=kind,
        value=shown,
        choices=json.dumps(list((choices or {}).items())),  # Solara would walk a list on every step
        span=list(span or ()),
        hint=hint,
        refusal=refusal,
        event_submit=submit,
    )


def _written(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.6g}" if isinstance(value, float) else "" if value is None else str(value)


@solara.component
def Number(
    editor: Editor, key: Key, label: str, span: Span | None = None, whole: bool = False, hint: str = ""
) -> None:
    """A number in the plan. A field takes values beyond its slider's `span`."""
    value = editor.plan.get(key)
    Field(
        label,
        value,
        lambda text: editor.set(key, number(text, whole=whole)),
        str(key[-1]),
        span=span,
        hint=hint,
    )


@solara.component
def Adder(label: str, choices: Mapping[str, str], add: Callable[[str], None], count: int) -> None:
    """Adds the chosen or typed name to something that now has `count` entries."""
    submit, _, refusal = _use_refusal(add, "", count)
    _Adder(label=label, choices=list(choices.items()), refusal=refusal, event_add=submit)


@solara.component
def Button(label: str, action: Callable[[], None], name: str = "") -> None:
    """`name` tells it from others with the same label, for those who cannot see where it stands."""
    press, _, refusal = _use_refusal(lambda _: action(), "", None)
    _Button(label=label, name=name or label, event_press=press)
    if refusal:
        solara.v.Html(tag="p", children=[refusal], attributes={"role": "alert"})


def hint(*lines: str) -> None:
    """Small print."""
    for line in lines:
        solara.Div([line], classes=["hint"])
