"""Times p2pcp beside a program that only moves or writes the same bytes, on the same course."""

import subprocess
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from pathlib import Path
from shlex import quote
from tempfile import TemporaryDirectory

import data
from course import Course, lay_course, take_turns
from data import Store
from hosts import BenchError, listening
from results import OURS, duration, markdown
from workloads import WORKLOADS

SOURCE = Path(__file__).resolve().parent.parent / "limits" / "limits.c"
WORKLOAD_NAMES = ("big", "big-disk")
FIRST_PORT = 7900
DISK_WRITERS = (("cached", 1), ("cached", 4), ("direct", 4), ("direct", 16))

Ways = dict[str, Callable[[], float]]


@dataclass(frozen=True)
class Row:
    """One limit, by the fastest of the ways that were tried. A time is None if it failed."""

    workload: str
    limit: str
    way: str
    seconds: float | None
    ours: float | None


class Probe:
    """Runs the program on a course."""

    def __init__(self, course: Course, program: Path, mebibytes: int, streams: int) -> None:
        self.course, self.program, self.mebibytes, self.streams = course, quote(str(program)), mebibytes, streams
        # Fresh ones for each run, since the receiver of a failed run may stay behind.
        self.ports = count(FIRST_PORT, streams)

    def ways(self) -> dict[str, Ways]:
        """For each limit, the ways to reach it."""
        onto_disk = self.course.workload.onto_disk
        modes = ("cached", "direct") if onto_disk else ("cached",)
        streams = f"streams: {self.streams}"

        def copies(protocol: str) -> Ways:
            return {f"{mode} writes, {streams}": partial(self.transfer, protocol, mode) for mode in modes}

        ways: dict[str, Ways] = {
            "TCP, pread and pwrite": copies("tcp"),
            "TLS alone": {streams: partial(self.transfer, "tls", None)},
            "TLS, pread and pwrite": copies("tls"),
        }
        if onto_disk:
            ways["Disk alone"] = {
                f"{mode} writes, threads: {threads}": partial(self.write, mode, threads)
                for mode, threads in DISK_WRITERS
            }
        return ways

    def transfer(self, protocol: str, write_mode: str | None) -> float:
        """Without a `write_mode`, no file is read or written."""
        course, port = self.course, next(self.ports)
        course.reset()
        (course.inbox / "data").mkdir()
        shared = f"{self.mebibytes} {self.streams} {protocol} {course.receiver.address} {port}"
        source, target = ("data/file", f'"$INBOX/data/file" {write_mode}') if write_mode else ("", "")
        with course.receiving(f"{self.program} receive {shared} {target}", ready=listening(port + self.streams - 1)):
            seconds = course.time(f"{self.program} send {shared} {source}")
        if write_mode:
            course.compare()
        return seconds

    def write(self, mode: str, threads: int) -> float:
        self.course.reset()
        return self.course.time(f'{self.program} write {self.mebibytes} {threads} "$INBOX/file" {mode}')


def build(folder: Path) -> Path:
    program = folder / "limits"
    command = ["cc", "-O2", "-Wall", "-Wextra", "-pthread", "-o", str(program), str(SOURCE), "-lssl", "-lcrypto"]
    if subprocess.run(command).returncode:
        raise BenchError(f"cannot build {SOURCE}; `Tools/packages bench` installs what it needs")
    return program


def compare(name: str, probe: Probe, runs: int) -> list[Row]:
    limits = probe.ways()
    contenders = {f"{limit} ({way})": run for limit, ways in limits.items() for way, run in ways.items()}
    seconds = take_turns(name, {OURS: partial(probe.course.run, OURS), **contenders}, runs)
    rows = []
    for limit, ways in limits.items():
        finishers = [(time, way) for way in ways if (time := seconds[f"{limit} ({way})"])]
        best, way = min(finishers) if finishers else (None, "")
        rows.append(Row(name, limit, way, best, seconds[OURS]))
    return rows


def measure(
    binary: Path, store: Store, disk: Path, *, names: list[str], runs: int, mebibytes: int, streams: int
) -> list[Row]:
    def sized_noise(folder: Path) -> None:
        data.write(folder, data.random_mebibytes(mebibytes))

    rows = []
    # Not beside the data, since /dev/shm often forbids running programs.
    with TemporaryDirectory(prefix="p2pcp-bench.") as folder:
        program = build(Path(folder))
        for name in names:
            with lay_course(replace(WORKLOADS[name], source=sized_noise), {OURS: binary}, store, disk) as course:
                rows += compare(name, Probe(course, program, mebibytes, streams), runs)
    return rows


def table(rows: list[Row], mebibytes: int) -> str:
    cells = []
    for row in rows:
        rate = f"{mebibytes / row.seconds:.0f}" if row.seconds else ""
        share = f"{row.seconds / row.ours:.0%}" if row.seconds and row.ours else ""
        cells.append([row.workload, row.limit, row.way, rate, duration(row.seconds), duration(row.ours), share])
    legend = (
        f"Times are medians, in seconds, for {mebibytes} MiB. Share is the limit's time over p2pcp's:\n"
        "at 100%, p2pcp is as fast as the limit. TLS is 1.3 with AES-128-GCM, from the system's OpenSSL."
    )
    return markdown(["Workload", "Limit", "Fastest way"], ["MiB/s", "Time", OURS, "Share"], cells) + "\n" + legend
