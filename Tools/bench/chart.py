"""Draws p2pcp beside the fastest other tool, a pair of bars for each workload."""

from html import escape

from results import OURS, Result, duration

WIDTH = 820
MARGIN = 20
HEADER = 72
ROW = 46
BARS_LEFT = 300
LONGEST_BAR = 310

# The chart brings its own background, so that it can be read even where the page's theme is not the browser's.
STYLE = """
text { font: 13px system-ui, "Segoe UI", Helvetica, Arial, sans-serif; fill: #1f2328 }
.title { font-size: 16px } .title, .strong { font-weight: bold } .note { font-size: 12px; fill: #59636e }
.card { fill: #ffffff; stroke: #d1d9e0 } line { stroke: #e6eaef } .ours { fill: #0969da } .rival { fill: #9aa4af }
@media (prefers-color-scheme: dark) {
  text { fill: #f0f6fc } .note { fill: #9198a1 } .card { fill: #0d1117; stroke: #3d444d } line { stroke: #262c36 }
  .ours { fill: #4493f8 } .rival { fill: #656c76 }
}
"""


def label(x: float, y: float, words: str, style: str, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" class="{style}" text-anchor="{anchor}">{escape(words)}</text>'


def bar(y: int, tool: str, seconds: float | None, slowest: float) -> list[str]:
    if not seconds:
        return [label(BARS_LEFT, y + 11, f"{tool} failed", "note")]
    length = max(2, LONGEST_BAR * seconds / slowest)
    colour, style = ("ours", "strong") if tool == OURS else ("rival", "note")
    return [
        f'<rect x="{BARS_LEFT}" y="{y}" width="{length:.0f}" height="14" rx="2" class="{colour}"/>',
        label(BARS_LEFT + length + 8, y + 11, f"{tool} {duration(seconds)} s", style),
    ]


def row(top: int, result: Result) -> list[str]:
    rival = result.best_rival
    slowest = max(result.ours or 0, rival[1] if rival else 0)
    return [
        f'<line x1="{MARGIN}" x2="{WIDTH - MARGIN}" y1="{top}" y2="{top}"/>',
        label(MARGIN, top + 19, result.workload, "strong"),
        label(MARGIN, top + 36, result.about, "note"),
        *bar(top + 8, OURS, result.ours, slowest),
        *(bar(top + 25, *rival, slowest) if rival else []),
        label(WIDTH - MARGIN, top + 29, result.lead, "title", anchor="end"),
    ]


def draw(results: list[Result]) -> str:
    compared = [result for result in results if result.best_rival]
    if not compared:
        raise ValueError("no result has another tool to compare with")
    height = HEADER + ROW * len(compared) + 10
    title = "p2pcp beside the fastest other tool"
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}">',
        f"<title>{title}</title>",
        f"<style>{STYLE}</style>",
        f'<rect x="0.5" y="0.5" width="{WIDTH - 1}" height="{height - 1}" rx="8" class="card"/>',
        label(MARGIN, 34, title, "title"),
        label(MARGIN, 56, "Median time to a complete copy; shorter is better. Each row has its own scale.", "note"),
        label(WIDTH - MARGIN, 56, "Lead", "note", anchor="end"),
    ]
    for index, result in enumerate(compared):
        parts += row(HEADER + ROW * index, result)
    return "\n".join([*parts, "</svg>\n"])
