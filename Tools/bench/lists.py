"""Measures what a long list of patterns or paths costs the sender, in time and in memory."""

from functools import partial
from pathlib import Path

from course import METERED, Course, lay_course, peak_mib, take_turns
from data import MIB, Store
from hosts import BenchError, listening
from many import PORT, small_files
from results import OURS, duration, markdown
from workloads import Workload

FILES, LINES = 5000, 60_000
# The sender's words, the list's first line, and the form of the others. With each list, all files are sent.
LISTS = {
    "Plain patterns": ("data --exclude-from", "nothing", "/some/file-{}"),
    "Patterns with a wildcard": ("data --exclude-from", "*.nothing", "*.ending-{}"),
    "Paths": ("--files-from", "data", "data/file-{}"),
}


def send(course: Course, words: str) -> float:
    course.reset()
    with course.receiving(f"$P2PCP recv --once --port {PORT} --dir $INBOX", ready=listening(PORT)):
        seconds = course.time(f"{METERED} $P2PCP send {words} $HOME/list --to {course.receiver.address}:{PORT}")
    course.compare()
    return seconds


def cost(course: Course, words: str, lines: list[str], runs: int) -> tuple[float, float, float]:
    """The seconds, the sender's MiB, and the list's."""
    size = (course.sender.home / "list").write_text("\n".join(lines))
    seconds = take_turns(f"{words}, {len(lines)}", {OURS: partial(send, course, words)}, runs)[OURS]
    if seconds is None:
        raise BenchError(f"the files did not arrive with {words}")
    return seconds, peak_mib(course.sender), size / MIB


def measure(binary: Path, store: Store, disk: Path, *, runs: int) -> str:
    rows = []
    with lay_course(Workload("Lists", small_files(FILES, per_folder=100)), {OURS: binary}, store, disk) as course:
        for name, (words, first, form) in LISTS.items():
            short_time, short_peak, _ = cost(course, words, [first], runs)
            time, peak, size = cost(course, words, [first, *map(form.format, range(1, LINES))], runs)
            rows.append([name, duration(short_time), duration(time), f"{(peak - short_peak) / size:.1f}"])
    columns = ["Seconds with 1 line", f"With {LINES:,}", "More memory, in sizes of the list"]
    return markdown([f"A list, for {FILES:,} files"], columns, rows)
