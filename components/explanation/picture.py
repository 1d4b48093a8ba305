"""A heat map as SVG."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, tostring

from recfunnel.components.explanation.grid import Grid
from recfunnel.components.explanation.results import Part

_SVG = "http://www.w3.org/2000/svg"
_RAISES, _LOWERS, _NEITHER = (15, 110, 102), (180, 72, 28), (245, 244, 240)
_INK, _FAINT_INK = "#1f2422", "#66706c"
_MARGIN, _ROW = 24, 29
_LETTER = 7.4  # The width of an average one.


def shade(value: float, largest: float) -> tuple[str, str]:
    """The colours of a cell and of its text."""
    strength, full = min(abs(value) / largest, 1) ** 0.75, _RAISES if value > 0 else _LOWERS
    mixed = (round(pale + strength * (deep - pale)) for pale, deep in zip(_NEITHER, full, strict=True))
    return f"#{bytes(mixed).hex()}", "#ffffff" if strength > 0.65 else _INK


def printable(text: str) -> str:
    """Neither XML nor a terminal takes control characters as text."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def panels(parts: Sequence[Part]) -> dict[str, Grid]:
    """The grids of a heat map, by their captions."""
    whole = Grid.of(parts)
    columns = whole.among_columns()
    return {"All fields": whole} | ({"The users' and items' columns, on their own scale": columns} if columns else {})


def heat_map_svg(parts: Sequence[Part], title: str, notes: Sequence[str]) -> str:
    svg = Element("svg", {"font-family": "system-ui, sans-serif", "font-size": "13"}, xmlns=_SVG, role="img")
    SubElement(svg, "title").text = printable(title)
    SubElement(svg, "rect", width="100%", height="100%", fill="#ffffff")
    _write(svg, title, _MARGIN, 36, "start").attrib |= {"font-size": "16", "font-weight": "600"}
    for line, note in enumerate(notes):
        _write(svg, note, _MARGIN, 58 + 18 * line, "start", _FAINT_INK)

    grids, top = panels(parts), 58 + 18 * len(notes)
    whole = next(iter(grids.values()))
    left, step = _MARGIN + _width(*whole.rows) + 12, max(_width(*whole.columns) + 8, 64)
    for caption, grid in grids.items():
        _write(svg, caption, _MARGIN, top + 20, "start").set("font-weight", "600")
        _draw(svg, grid, left, top + 56, step)
        top += 56 + _ROW * len(grid.rows) + 16
    width = max(left + step * len(whole.columns), _MARGIN + 1.3 * _width(title), _MARGIN + _width(*notes)) + _MARGIN
    svg.attrib |= {"width": f"{width:.0f}", "height": str(top + 8), "viewBox": f"0 0 {width:.0f} {top + 8}"}
    return tostring(svg, encoding="unicode")


def _draw(svg: Element, grid: Grid, left: float, top: float, step: float) -> None:
    for place, name in enumerate(grid.columns):
        _write(svg, name, left + (place + 0.5) * step, top - 10, fill=_FAINT_INK)
    for line, (name, cells) in enumerate(zip(grid.rows, grid.cells, strict=True)):
        y = top + line * _ROW
        _write(svg, name, _MARGIN, y + 19, "start", _FAINT_INK)
        for place, value in enumerate(cells):
            if value is not None:
                fill, ink = shade(value, grid.largest)
                box = {"x": left + place * step + 1, "y": y + 1, "width": step - 2, "height": _ROW - 2, "rx": 3}
                SubElement(svg, "rect", {key: f"{size:.0f}" for key, size in box.items()}, fill=fill)
                _write(svg, grid.written(value), left + (place + 0.5) * step, y + 19, fill=ink)


def _write(svg: Element, text: str, x: float, y: float, anchor: str = "middle", fill: str = _INK) -> Element:
    element = SubElement(svg, "text", {"text-anchor": anchor}, x=f"{x:.0f}", y=f"{y:.0f}", fill=fill)
    element.text = printable(text)
    return element


def _width(*texts: str) -> float:
    return _LETTER * max(map(len, texts), default=0)
