"""Draws p2pcp beside WDT and the fastest of the other tools, a group of bars for each workload."""

from html import escape

from results import OURS, Result, duration
from workloads import WDT

WIDTH = 820
MARGIN = 20
HEADER = 72
PADDING = 6
BAR_PITCH = 17
BARS_LEFT = 300
LONGEST_BAR = 250
LEAD_COLUMN = 76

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


def contenders(result: Result) -> list[tuple[str, float | None]]:
    found = [(OURS, result.ours)]
    if WDT in result.seconds:
        found.append((WDT, result.seconds[WDT]))
    if result.best_rival:
        found.append(result.best_rival)
    return found


def row_height(result: Result) -> int:
    return 2 * PADDING + BAR_PITCH * len(contenders(result))


def row(top: int, result: Result) -> list[str]:
    slowest = max(seconds or 0 for _, seconds in contenders(result))
    middle = top + row_height(result) // 2
    parts = [
        f'<line x1="{MARGIN}" x2="{WIDTH - MARGIN}" y1="{top}" y2="{top}"/>',
        label(MARGIN, middle - 4, result.workload, "strong"),
        label(MARGIN, middle + 13, result.about, "note"),
    ]
    for index, (tool, seconds) in enumerate(contenders(result)):
        parts += bar(top + PADDING + 2 + BAR_PITCH * index, tool, seconds, slowest)
    for right, lead in ((WIDTH - MARGIN - LEAD_COLUMN, result.lead_over(WDT)), (WIDTH - MARGIN, result.lead)):
        if lead:
            parts.append(label(right, middle + 6, lead, "title", anchor="end"))
    return parts


def draw(results: list[Result]) -> str:
    compared = [result for result in results if len(contenders(result)) > 1]
    if not compared:
        raise ValueError("no result has another tool to compare with")
    height = HEADER + sum(map(row_height, compared)) + 10
    has_wdt = any(WDT in result.seconds for result in compared)
    title = "p2pcp beside WDT and the fastest of the rest" if has_wdt else "p2pcp beside the fastest other tool"
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}">',
        f"<title>{title}</title>",
        f"<style>{STYLE}</style>",
        f'<rect x="0.5" y="0.5" width="{WIDTH - 1}" height="{height - 1}" rx="8" class="card"/>',
        label(MARGIN, 34, title, "title"),
        label(MARGIN, 56, "Median time to a complete copy; shorter is better. Each row has its own scale.", "note"),
    ]
    if has_wdt:
        for right, whom in ((WIDTH - MARGIN - LEAD_COLUMN, "WDT"), (WIDTH - MARGIN, "the rest")):
            parts += [label(right, y, words, "note", anchor="end") for y, words in ((41, "Lead over"), (56, whom))]
    else:
        parts.append(label(WIDTH - MARGIN, 56, "Lead", "note", anchor="end"))
    top = HEADER
    for result in compared:
        parts += row(top, result)
        top += row_height(result)
    return "\n".join([*parts, "</svg>\n"])
