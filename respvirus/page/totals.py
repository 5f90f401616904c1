"""The table of totals so far, beside the earlier run's and beside what chance alone can do."""

from html import escape

from respvirus.page.svg import tag
from respvirus.page.town import Town
from respvirus.reports import words

_HEADINGS = {"cases": "Cases", "infections": "Infections"}


def totals_table(town: Town) -> str:
    """As HTML. A difference that chance alone would seldom make is bold."""
    now, earlier = town.tally.totals(town.day), town.earlier
    before = earlier.tally.totals(town.day) if earlier else now
    margins = earlier.chance.margins(town.day) if earlier else None
    viruses = dict.fromkeys([*town.viruses, *(earlier.viruses if earlier else ())])
    settings = [
        name
        for name in town.city.setting_codes.names
        if name in town.shown.transmission or now["infections", name] or before["infections", name]
    ]
    rows = [("cases", ""), *(("cases", name) for name in viruses), ("infections", "")]
    rows += [("infections", name) for name in settings]
    rows += [("other", measure) for measure in (town.setup.outcomes.measures if town.setup.outcomes else ())]
    rows += [key for key in dict.fromkeys([*now, *before]) if key[0] == "other" and key not in rows]
    titles = ["So far", "This run", *(["Earlier", "Difference", "Chance alone"] if earlier else [])]
    lines = []
    for key in rows:
        kind, name = key
        label = words.virus_name(name) if kind == "cases" else words.title(name)
        cells = [f"{now[key]:,.0f}"]
        if earlier:
            difference = (
                f"{now[key] - before[key]:+z,.0f}".replace("-", "−") if now[key] != before[key] else "0"
            )
            margin = None if margins is None else margins.get(key, 0)
            if margin is not None and abs(now[key] - before[key]) > margin:
                difference = tag("b", difference)
            chance = "…" if margin is None else f"±{margin:,.0f}"
            cells += [f"{before[key]:,.0f}", difference, chance]
        heading = tag("th", escape(label or _HEADINGS[kind]), scope="row")
        look = "part" if name and kind != "other" else "whole"
        lines.append(tag("tr", heading + "".join(tag("td", cell) for cell in cells), class_=look))
    head = tag("tr", "".join(tag("th", title, scope="col") for title in titles))
    return tag("table", tag("thead", head) + tag("tbody", "".join(lines)))


def verdict(town: Town) -> str:
    """The change in infections in a sentence, and whether chance could have made it."""
    assert town.earlier
    key = "infections", ""  # better isolation would count more of the ill as cases
    change = town.tally.totals(town.day)[key] - town.earlier.tally.totals(town.day)[key]
    sentence = f"{abs(change):,} {'more' if change > 0 else 'fewer'} infections than in the earlier run."
    if not change:
        return "As many infections as in the earlier run."
    if (margins := town.earlier.chance.margins(town.day)) is None:
        return f"{sentence} Measuring chance…"
    margin = margins.get(key, 0)
    if abs(change) > margin:
        return f"{sentence} That is more than chance alone is likely to make (±{margin:,.0f})."
    return f"{sentence} Chance alone could make that much (±{margin:,.0f})."
