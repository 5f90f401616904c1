"""The colours of reports and of the town page."""

INK = "#1d2733"
# Okabe and Ito's palette without its yellow, which is faint on white, then Paul Tol's.
COLOURS = (
    "#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9", "#332288", "#882255",
    "#999933", "#555555", "#EE8866", "#225522", "#AA4499", "#44BB99", "#664400", "#AAAAAA",
)  # fmt: skip


def colour(index: int) -> str:
    """The colour of a series, as #RRGGBB. Past the palette's end it comes round again, paler each time."""
    lap, place = divmod(index, len(COLOURS))
    paled = (round(255 - (255 - part) / (1 + 0.6 * lap)) for part in bytes.fromhex(COLOURS[place][1:]))
    return f"#{bytes(paled).hex().upper()}"
