"""Measurements, as JSON lines and as a Markdown table."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from workloads import WDT, WORKLOADS

OURS = "p2pcp"
BASELINE = "baseline"
# Each has a lead of its own: one is p2pcp too, and not every machine has the other.
APART = (BASELINE, WDT)


@dataclass(frozen=True)
class Result:
    """One workload. A tool that failed has None for its seconds."""

    workload: str
    seconds: dict[str, float | None]
    peak_mib: dict[str, float]
    runs: int | None
    processor_seconds: dict[str, float] = field(default_factory=dict)
    # Stands for the binaries and options, so that a run goes on only from its own rows.
    setup: str | None = None

    def cell(self, tool: str) -> str:
        """The winner's time is bold."""
        if tool not in self.seconds:
            return ""
        times = [time for time in self.seconds.values() if time]
        text = duration(self.seconds[tool])
        return f"**{text}**" if len(times) > 1 and text == duration(min(times)) else text

    @property
    def about(self) -> str:
        return WORKLOADS[self.workload].about if self.workload in WORKLOADS else ""

    @property
    def ours(self) -> float | None:
        return self.seconds.get(OURS)

    @property
    def best_rival(self) -> tuple[str, float] | None:
        finishers = [(tool, time) for tool, time in self.seconds.items() if tool not in (OURS, *APART) and time]
        return min(finishers, key=lambda finisher: finisher[1], default=None)

    def lead_over(self, tool: str) -> str:
        theirs = self.seconds.get(tool)
        return f"{theirs / self.ours:.2f}x" if theirs and self.ours else ""

    @property
    def lead(self) -> str:
        return self.lead_over(self.best_rival[0]) if self.best_rival else ""


def append(result: Result, path: Path) -> None:
    with path.open("a", encoding="utf-8") as file:
        print(json.dumps(asdict(result)), file=file)


def load(paths: list[Path]) -> list[Result]:
    """A line needs only "workload" and "seconds". Of several for one workload, the last counts."""
    found: dict[str, Result] = {}
    for path in paths:
        for number, line in enumerate(path.read_text(encoding="utf-8-sig").splitlines(), start=1):
            if not line.strip():
                continue
            try:
                fields = json.loads(line)
                seconds = {tool: None if time is None else float(time) for tool, time in fields["seconds"].items()}
                peaks = {end: float(peak) for end, peak in fields.get("peak_mib", {}).items()}
                processor = {tool: float(time) for tool, time in fields.get("processor_seconds", {}).items()}
                name = str(fields["workload"])
                found[name] = Result(name, seconds, peaks, fields.get("runs"), processor, fields.get("setup"))
            except (AttributeError, KeyError, TypeError, ValueError):
                expected = '{"workload": NAME, "seconds": {TOOL: SECONDS}}'
                raise ValueError(f"{path}, line {number}: expected {expected}") from None
    return list(found.values())


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "failed"
    return f"{seconds:.3f}" if seconds < 1 else f"{seconds:.2f}" if seconds < 10 else f"{seconds:.1f}"


def markdown(text_columns: list[str], number_columns: list[str], rows: list[list[str]]) -> str:
    rule = ["---"] * len(text_columns) + ["--:"] * len(number_columns)
    return "".join(f"| {' | '.join(row)} |\n" for row in [text_columns + number_columns, rule, *rows])


def table(results: list[Result]) -> str:
    tools = [OURS, *(tool for tool in APART if any(tool in result.seconds for result in results))]
    rows = []
    for result in results:
        other = f"{result.best_rival[0]} {result.cell(result.best_rival[0])}" if result.best_rival else ""
        peak = f"{max(result.peak_mib.values()):.0f}" if result.peak_mib else ""
        rows.append([f"`{result.workload}`", result.about, *map(result.cell, tools), other, peak])
    legend = "Times are in seconds, and the best is bold. MiB is the most memory that either end of p2pcp took."
    return markdown(["Name", "What is copied"], [*tools, "Fastest other tool", "MiB"], rows) + "\n" + legend
