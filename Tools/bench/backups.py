"""Measures the memory for local backups of a million files, and the space that a further snapshot takes."""

import subprocess
from pathlib import Path

from course import METERED, Course, lay_course, peak_mib
from data import Store
from many import FILES, SHAPES, small_files
from results import OURS, duration, markdown
from workloads import LOCAL_JOBS, WORKLOADS, Workload

STEPS = {
    "First snapshot": '-a --snapshot data "$INBOX/"',
    "Second": '-a --snapshot data "$INBOX/"',
    "verify": 'verify -a data "$INBOX/latest"',
}


def used_mib(course: Course) -> float:
    return int(subprocess.check_output(["du", "-sk", course.inbox]).split()[0]) / 1024


def space(binary: Path, store: Store, disk: Path) -> str:
    cells = []
    with lay_course(WORKLOADS["snapshot"], {OURS: binary}, store, disk) as course:
        for tool in (OURS, "rsync"):
            course.reset()
            before = used_mib(course)
            course.time(LOCAL_JOBS["snapshot"][tool])
            cells.append(f"{used_mib(course) - before:.2f}")
    return markdown(["New MiB"], [OURS, "rsync"], [[WORKLOADS["snapshot"].about, *cells]])


def memory(binary: Path, store: Store, disk: Path) -> str:
    rows = []
    for shape, per_folder in SHAPES.items():
        store.keep_only(set())
        workload = Workload(shape, small_files(FILES, per_folder), onto_disk=True)
        with lay_course(workload, {OURS: binary}, store, disk) as course:
            course.reset()
            row = [shape]
            for words in STEPS.values():
                seconds = course.time(f"{METERED} $P2PCP {words}")
                row.append(f"{duration(seconds)} s, {peak_mib(course.sender):.0f} MiB")
        rows.append(row)
    return markdown(["A million files"], list(STEPS), rows)


def measure(binary: Path, store: Store, disk: Path) -> str:
    return f"{space(binary, store, disk)}\n\n{memory(binary, store, disk)}"
