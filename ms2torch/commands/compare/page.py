"""A comparison as HTML. It has no script, and fetches nothing."""

import math
from html import escape

from ms2torch.commands.compare.findings import DIFFERENT, Comparison, Layer

_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; max-width: 72em; margin: 1.5em auto; padding: 0 1em;
  color: #1c2330; background: #fff }
h1 { font-size: 1.4em } h2 { font-size: 1.1em; margin: 1.4em 0 .4em }
pre { background: #fdf0ee; border-left: 4px solid #b3261e; padding: .7em; white-space: pre-wrap }
table { border-collapse: collapse } th, td { padding: .15em 1.4em .15em 0; text-align: left }
th { border-bottom: 1px solid #c5cad3 } td, pre, .layer { overflow-wrap: anywhere }
.wrong { color: #b3261e } .first { background: #fdf0ee; font-weight: 600 }
.halves { display: flex; flex-wrap: wrap; gap: 0 3em } .halves > * { flex: 1 1 28em }
.halves > * { overflow-x: auto } .halves td { white-space: nowrap }
details > :not(summary) { margin-left: 1.1em } summary { cursor: pointer }
div.layer { padding-left: 1.05em } .layer i { color: #5c6472; font-style: normal }
.errors { float: right; font-family: ui-monospace, monospace; white-space: pre }
svg { width: 100%; font-size: 12px }
"""
_COLOURS = {"forward": "#1f5fbf", "backward": "#c26a00"}
#: The plot's frame, and the power of ten at its foot.
_LEFT, _RIGHT, _TOP, _BOTTOM, _LOWEST = 48, 550, 28, 228, -10


def _table(rows: list[list[str]]) -> str:
    head = "".join(f"<th>{escape(title)}</th>" for title in rows[0])
    body = [
        ('<tr class="wrong">' if row[-1].startswith(DIFFERENT) else "<tr>")
        + "".join(f"<td>{escape(text)}</td>" for text in row)
        + "</tr>"
        for row in rows[1:]
    ]
    return f"<table><tr>{head}</tr>{''.join(body)}</table>" if body else ""


def _place(comparison: Comparison) -> str:
    parts = [str(comparison.first_difference or ""), comparison.failure]
    return "".join(f"<pre>{escape(part)}</pre>" for part in parts if part)


def _tree(layers: list[Layer], first: str | None) -> str:
    """Only the Cells on the way to the first difference are open."""
    parts, open_ones = [], 0
    for layer, following in zip(layers, [*layers[1:], None], strict=True):
        parts.append("</details>" * (open_ones - layer.depth))
        open_ones = layer.depth
        errors = [f"{'' if e is None else f'{e:.1e}':>9}" for e in (layer.forward, layer.backward)]
        marks = "layer" + " wrong" * layer.differs + " first" * (layer.path == first)
        text = f'{escape(layer.path)} <i>{escape(layer.kind)}</i><span class="errors">'
        text += f"{''.join(errors)}</span>"
        if following is not None and following.depth > layer.depth:
            is_open = not layer.path or f"{first}.".startswith(f"{layer.path}.")
            parts.append(f'<details{" open" * is_open}><summary class="{marks}">{text}</summary>')
            open_ones += 1
        else:
            parts.append(f'<div class="{marks}">{text}</div>')
    heading = '<div class="layer">&nbsp;<span class="errors">  forward backward</span></div>'
    return heading + "".join(parts) + "</details>" * open_ones


def _height(error: float) -> float:
    power = min(max(math.log10(error or 1e-99), _LOWEST), 0)
    return _TOP + (_BOTTOM - _TOP) * power / _LOWEST


def _plot(layers: list[Layer]) -> str:
    pairs = zip(layers, [*layers[1:], layers[0]], strict=True)
    leaves = [layer for layer, following in pairs if following.depth <= layer.depth]
    step = (_RIGHT - _LEFT) / len(leaves)
    parts = []
    for power in range(_LOWEST, 1, 2):
        y = _height(10.0**power)
        parts.append(f'<path d="M{_LEFT} {y:.0f}H{_RIGHT}" stroke="#e1e4ea"/>')
        parts.append(f'<text x="{_LEFT - 6}" y="{y + 4:.0f}" text-anchor="end">1e{power}</text>')
    for number, (direction, colour) in enumerate(_COLOURS.items()):
        points = [
            (
                f"{_LEFT + step * (i + 0.5):.1f}",
                f"{_height(error):.1f}",
                f"{layer.path}: {error:.1e}",
            )
            for i, layer in enumerate(leaves)
            if (error := getattr(layer, direction)) is not None
        ]
        line = " ".join(f"{x},{y}" for x, y, _ in points)
        parts.append(
            f'<g fill="{colour}"><polyline points="{line}" fill="none" stroke="{colour}"/>'
        )
        parts += [
            f'<circle cx="{x}" cy="{y}" r="3"><title>{escape(label)}</title></circle>'
            for x, y, label in points
        ]
        parts.append(f'<text x="{_LEFT + 80 * number}" y="14">● {direction}</text></g>')
    parts.append(f'<text x="{_LEFT}" y="{_BOTTOM + 20}">layers, in the order of their calls</text>')
    label = 'role="img" aria-label="Error along depth"'
    return f'<svg viewBox="0 0 {_RIGHT + 10} {_BOTTOM + 28}" {label}>{"".join(parts)}</svg>'


def _worst(comparison: Comparison) -> str:
    rows = [
        [row.value, str(element.position), element.first, element.second]
        for row in [row for row in comparison.rows if row.worst][:4]
        for element in row.worst
    ]
    return _table([["value", "index", *comparison.sides], *rows])


def fragment(comparison: Comparison) -> str:
    """What a notebook shows."""
    tables = _table(comparison.value_table(12)) + _table(comparison.gain_table())
    return f"<p><b>{escape(comparison.conclusion())}</b></p>{_place(comparison)}{tables}"


def page(comparison: Comparison) -> str:
    layers, place = comparison.layers, comparison.first_difference

    def section(title: str, content: object) -> str:
        return f"<h2>{title}</h2>{content}" if content else ""

    left = section("Layers", layers and _tree(layers, place.path if place else None))
    right = section("Error along depth", layers and _plot(layers))
    right += section("Worst elements", _worst(comparison))
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8"><title>ms2torch compare</title>'
        f'<meta name="viewport" content="width=device-width"><style>{_STYLE}</style>'
        f"<h1>{escape(comparison.conclusion())}</h1>{_place(comparison)}"
        f'<div class="halves"><div>{left}</div><div>{right}</div></div>'
        + section("Time", _table(comparison.gain_table()))
        + section("Values", _table(comparison.value_table()))
        + "</html>\n"
    )
