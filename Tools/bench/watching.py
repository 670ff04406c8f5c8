"""Times a save in the Linux tree until it is at the peer, beside lsyncd and Syncthing, and what following costs."""

import json
import os
import random
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

import data
from course import PORTS, Course, lay_course
from data import Store
from hosts import BenchError, listening
from results import OURS, markdown
from workloads import GIGABIT, Workload

WORKLOAD = Workload("Linux tree", data.kernel_tree, GIGABIT, already_there=data.kernel_tree, onto_disk=True)
CASES = ("saves", "large", "rest", "rounds")
ROUNDS = 100_000
LSYNCD = """settings {{ nodaemon = true }}
sync {{ default.rsync, source = "{source}", target = "beta:{copy}", delay = 0,
  rsync = {{ archive = true, rsh = "{ssh} -o ControlMaster=auto -o ControlPath=/run/master -o ControlPersist=yes" }} }}
"""
SYNCTHING = """<configuration version="36">
<folder id="data" path="{folder}" type="{kind}" fsWatcherEnabled="true" fsWatcherDelayS="1">{members}</folder>
{devices}<gui enabled="false"/>
<options><listenAddress>tcp://:22000</listenAddress><globalAnnounceEnabled>false</globalAnnounceEnabled>
<localAnnounceEnabled>false</localAnnounceEnabled><relaysEnabled>false</relaysEnabled><natEnabled>false</natEnabled>
<urAccepted>-1</urAccepted><crashReportingEnabled>false</crashReportingEnabled></options></configuration>
"""


def wait_until(is_done: Callable[[], bool], what: str, limit: float = 600) -> None:
    deadline = time.monotonic() + limit
    while not is_done():
        if time.monotonic() > deadline:
            raise BenchError(f"no {what} after {limit} s")
        time.sleep(0.0005)


@dataclass(frozen=True)
class Usage:
    seconds: float
    mebibytes: float
    threads: int
    descriptors: int

    @staticmethod
    def of(process: int) -> "Usage":
        status = dict(line.split(":", 1) for line in Path(f"/proc/{process}/status").read_text().splitlines())
        ticks = sum(map(int, Path(f"/proc/{process}/stat").read_text().split()[13:15]))
        memory, descriptors = int(status["VmRSS"].split()[0]) / 1024, len([*Path(f"/proc/{process}/fd").iterdir()])
        return Usage(ticks / os.sysconf("SC_CLK_TCK"), memory, int(status["Threads"]), descriptors)

    def __str__(self) -> str:
        return f"{self.mebibytes:.1f} MiB, {self.threads} threads, {self.descriptors} descriptors"


def innermost(process: int) -> int:
    children = Path(f"/proc/{process}/task/{process}/children").read_text().split()
    return innermost(int(children[0])) if children else process


class Watch:
    """A running p2pcp that follows the course's source."""

    def __init__(self, course: Course) -> None:
        port, log = PORTS[OURS], course.sender.home / "events"
        receiver = course.receiver.start(
            f"$P2PCP recv -q --port {port} --dir $INBOX --allow delete,owners", ready=listening(port)
        )
        sender = course.sender.start(
            f"$P2PCP send {course.source} --watch -a --delete -q --json --to {course.receiver.address}:{port} > {log}",
            ready=f"grep -qs synced {log}",
        )
        self.ends = {"sender": innermost(sender.pid), "receiver": innermost(receiver.pid)}
        self.events, self.unfinished, self.synced = log.open(), "", 0.0

    def is_flushed(self, since: float) -> bool:
        *lines, self.unfinished = (self.unfinished + self.events.read()).split("\n")
        for event in map(json.loads, lines):
            if event["event"] == "synced":
                self.synced = datetime.fromisoformat(event["time"]).timestamp()
        return self.synced >= since

    def usage(self) -> dict[str, Usage]:
        return {end: Usage.of(process) for end, process in self.ends.items()}


def start_lsyncd(course: Course) -> None:
    settings = LSYNCD.format(source=course.source, copy=course.inbox / "data", ssh=course.sender.environment["SSH"])
    (course.sender.home / "lsyncd.lua").write_text(settings)
    course.sender.start("lsyncd lsyncd.lua", ready="grep -q 'Startup.*finished' log")


def start_syncthing(course: Course) -> None:
    ends = {course.sender: (course.source, "sendonly"), course.receiver: (course.inbox / "data", "receiveonly")}
    generate = "syncthing generate --home st --no-default-folder >&2; syncthing serve --home st --device-id"
    names = {host.address: host.run(generate) for host in ends}
    members = "".join(f'<device id="{name}"/>' for name in names.values())
    devices = "".join(f'<device id="{name}"><address>tcp://{at}:22000</address></device>' for at, name in names.items())
    for host, (folder, kind) in ends.items():
        settings = SYNCTHING.format(folder=folder, kind=kind, members=members, devices=devices)
        (host.home / "st/config.xml").write_text(settings)
        host.start("syncthing serve --home st --no-browser --no-restart --no-upgrade", ready="grep -q 'My ID' log")
    logs = [host.home / "log" for host in ends]
    while not all("Completed initial scan" in log.read_text() for log in logs):
        time.sleep(1)


RIVALS = {"lsyncd": start_lsyncd, "syncthing": start_syncthing}


def saves(course: Course, watch: Watch | None = None) -> Iterator[float]:
    """Each saves a C file anew, and gives the milliseconds until the copy is equal, or `watch` has it flushed."""
    files, generator = sorted(course.source.glob("*/*/*.c")), random.Random(1)
    while True:
        yield save(generator.choice(files), course, watch)


def holds(path: Path, text: bytes) -> bool:
    try:
        return path.read_bytes() == text
    except FileNotFoundError:
        return False


def save(path: Path, course: Course, watch: Watch | None) -> float:
    copy, text = course.inbox / path.relative_to(course.source.parent), path.read_bytes() + b"/* saved */\n"
    began = time.time()
    path.write_bytes(text)
    wait_until(lambda: watch.is_flushed(began) if watch else holds(copy, text), "save")
    milliseconds = (time.time() - began) * 1000
    if not holds(copy, text):
        raise BenchError(f"a wrong copy: {copy}")
    return milliseconds


def spread(name: str, times: list[float]) -> list[str]:
    figures = (statistics.median(times), statistics.quantiles(times, n=20, method="inclusive")[-1], max(times))
    print(name, *figures, file=sys.stderr)
    return [name, str(len(times)), *(f"{figure:.0f}" for figure in figures)]


def paced(timed: Iterator[float], goes_on: Callable[[int], bool]) -> list[float]:
    times: list[float] = []
    while goes_on(len(times)):
        time.sleep(0.2)
        times.append(next(timed))
    return times


def beside_large_file(course: Course) -> list[float]:
    large = course.store.folder(data.large_noise).rename(course.source / "large")
    arrival = course.inbox / "data/large" / next(large.iterdir()).name
    times = paced(saves(course), lambda _: not arrival.exists())
    large.rename(course.store.folder(data.large_noise))
    return times


def at_rest(watch: Watch) -> str:
    """From the end of one periodic walk to the end of the next."""
    began, before = time.time(), watch.usage()
    while not watch.is_flushed(began):
        time.sleep(1)
    seconds = time.time() - began
    return f"At rest for {seconds:.0f} s, with one walk: " + "; ".join(
        f"{end} {(now.seconds - before[end].seconds) / seconds:.2%} of a core, {now.mebibytes:.1f} MiB"
        for end, now in watch.usage().items()
    )


def many_rounds(course: Course, watch: Watch) -> str:
    files, lines = sorted(course.source.glob("*/*/*.c")), []
    for number in range(1, ROUNDS + 1):
        save(files[number % len(files)], course, watch)
        if number == 100 or number % (ROUNDS // 10) == 0:
            time.sleep(2)
            lines.append(f"After {number:,} rounds: " + "; ".join(f"{end} {it}" for end, it in watch.usage().items()))
            print(lines[-1], file=sys.stderr)
    course.compare()
    return "\n".join(lines)


@contextmanager
def fresh_course(workload: Workload, binary: Path, store: Store, disk: Path) -> Iterator[Course]:
    with lay_course(workload, {OURS: binary}, store, disk) as course:
        course.reset()
        yield course


def measure(binary: Path, store: Store, disk: Path, *, cases: list[str]) -> str:
    rows, notes = [], []
    for case in cases:
        print(f"watch: {case}", file=sys.stderr)
        with fresh_course(replace(WORKLOAD, onto_disk=case != "rounds"), binary, store, disk) as course:
            watch = Watch(course)
            if case == "saves":
                rows.append(spread("p2pcp, flushed", paced(saves(course, watch), lambda count: count < 100)))
            elif case == "large":
                rows.append(spread("p2pcp, while 2 GiB are under way", beside_large_file(course)))
            else:
                notes.append(at_rest(watch) if case == "rest" else many_rounds(course, watch))
    for name, start in RIVALS.items() if "saves" in cases else ():
        with fresh_course(WORKLOAD, binary, store, disk) as course:
            start(course)
            timed = saves(course)
            # The first few may wait for the tool's start.
            paced(timed, lambda count: count < 3)
            rows.append(spread(name, paced(timed, lambda count: count < 20)))
    table = [markdown(["Milliseconds from a save"], ["Saves", "Median", "95%", "Worst"], rows)] if rows else []
    return "\n".join(table + notes)
