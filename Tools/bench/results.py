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
        if tool not in self.seconds:
            return ""
        processor = self.processor_seconds.get(tool)
        return duration(self.seconds[tool]) + ("" if processor is None else f" ({processor:.1f})")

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
    present = {tool for result in results for tool in result.seconds}
    apart = [tool for tool in APART if tool in present]
    tools = [OURS, *apart, *sorted(present - {OURS, *apart})]
    leads = [*(f"Lead over {tool}" for tool in apart), "Lead over the rest" if apart else "Lead"]
    rows = []
    for result in results:
        times = [result.cell(tool) for tool in tools]
        peaks = " / ".join(f"{peak:.0f}" for peak in result.peak_mib.values())
        rows.append([result.workload, result.about, *times, *map(result.lead_over, apart), result.lead, peaks])
    meaning = (
        "A lead is the other's time over p2pcp's; of the rest, the fastest counts."
        if apart
        else "Lead is the fastest other tool's time over p2pcp's."
    )
    legend = (
        "Times are medians, in seconds, with the processor seconds of the whole machine in brackets.\n"
        f"{meaning}\nPeak MiB is the most resident memory of p2pcp's sender / receiver."
    )
    return markdown(["Workload", "What"], [*tools, *leads, "Peak MiB"], rows) + "\n" + legend
