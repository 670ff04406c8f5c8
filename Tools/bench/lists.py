"""Measures what a long list of patterns or paths costs the sender, in time and in memory."""

from pathlib import Path

from course import Course, lay_course, take_turns
from data import Store
from hosts import BenchError
from many import small_files
from results import OURS, duration, markdown
from workloads import Workload

LINES = 60_000
# The number of files, all in `data/0`, the sender's words, and the form of a line. Each list lets all files go.
LISTS = {
    "Paths": (LINES, "--files-from", "data/0/{}"),
    "Plain patterns": (LINES, "data --exclude-from", "/some/file-{}"),
    "Wildcard patterns": (5000, "data --exclude-from", "*.ending-{}"),
}


def cost(course: Course, words: str, runs: int) -> list[str]:
    """The median time, and the most memory that the sender took."""
    course.peak_mib["sender"] = 0

    def send() -> float:
        course.reset()
        return course.run_p2pcp(OURS, words)

    if (seconds := take_turns(words, {OURS: send}, runs)[OURS]) is None:
        raise BenchError(f"the files did not arrive with {words}")
    return [duration(seconds), f"{course.peak_mib['sender']:.1f}"]


def measure(binary: Path, store: Store, disk: Path, *, runs: int) -> str:
    rows = []
    for name, (files, words, form) in LISTS.items():
        store.keep_only(set())
        with lay_course(Workload(name, small_files(files, per_folder=files)), {OURS: binary}, store, disk) as course:
            (course.sender.home / "list").write_text("\n".join(map(form.format, range(LINES))))
            rows.append([name, f"{files:,}", *cost(course, "data", runs), *cost(course, f"{words} $HOME/list", runs)])
    return markdown([f"A list of {LINES:,}"], ["Files", "Seconds without it", "MiB", "With it", "MiB"], rows)
