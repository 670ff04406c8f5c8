"""Times the tools on one workload. A run lasts from the sender's start until the copy is flushed."""

import filecmp
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from shlex import quote
from tempfile import TemporaryDirectory

from data import Store
from hosts import BenchError, Host, connect, listening
from results import APART, BASELINE, OURS, Result
from workloads import LOCAL_JOBS, RIVALS, WDT, WORKLOADS, Workload

# One each, since the receiver of a failed run may stay behind.
PORTS = {OURS: 7878, BASELINE: 7879}
TIME_LIMIT = 300
# Pages that were just freed are cheaper, and would favour whoever comes next.
PAUSE_SECONDS = 3
# More than a tool's time varies from run to run.
FAR_BEHIND = 1.5
# A wrapper of its own, because a process inherits its parent's peak and Python's would hide a small one.
METERED = "command time --quiet --format %M --output $HOME/peak-kib"


EVICT = """
import os, sys
for path in sys.argv[1:]:
    with open(path) as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
"""


def peak_mib(host: Host) -> float:
    """Of the last program that ran there behind `METERED`."""
    return int((host.home / "peak-kib").read_text()) / 1024


def busy_seconds() -> float:
    """Of all processors since the machine started, the kernel's own threads included."""
    user, nice, system, _, _, interrupts, soft_interrupts = Path("/proc/stat").read_text().split()[1:8]
    return sum(map(int, (user, nice, system, interrupts, soft_interrupts))) / os.sysconf("SC_CLK_TCK")


class Course:
    """Two hosts, ready for any tool to send one workload."""

    def __init__(
        self, workload: Workload, sender: Host, receiver: Host, binaries: dict[str, Path], store: Store
    ) -> None:
        self.workload, self.sender, self.receiver, self.store = workload, sender, receiver, store
        self.source = store.folder(workload.source)
        self.inbox = receiver.home / "inbox"
        self.peak_mib = {"sender": 0.0, "receiver": 0.0}
        self.last_processor_seconds = 0.0
        self.processor_seconds: defaultdict[str, list[float]] = defaultdict(list)
        connect(sender, receiver, workload.link)

        ssh_config = sender.home / "ssh.conf"
        ssh_config.write_text(receiver.start_sshd())
        for host in (sender, receiver):
            for name, binary in binaries.items():
                (host.home / name).symlink_to(binary)
            host.environment |= {"P2PCP": f"{host.home}/{OURS}", "INBOX": str(self.inbox)}
        sender.environment |= {"SSH": f"ssh -F {ssh_config}", "SSH_CONFIG": str(ssh_config)}
        sender.environment["SECOND_ADDRESS"] = receiver.second_address
        for host in (sender, receiver):
            host.environment["WDT_URL"] = str(receiver.home / "wdt-url")

        if workload.has_firewall:
            rule = "type filter hook input priority 0; iifname eth0 tcp dport != 22 drop;"
            receiver.run(f"nft 'table inet firewall {{ chain input {{ {rule} }}; }}'")
        if workload.through_ssh:
            self.send_helper()
        elif workload.by_name:
            for host, peer, name in ((sender, receiver, "beta"), (receiver, sender, "alpha")):
                host.start_avahi()
                host.run(f"$P2PCP trust {quote(peer.run('$P2PCP id'))} --name {name}")
        else:
            sender.run("$P2PCP keygen key")
            for host in (sender, receiver):
                host.environment["P2PCP_KEY_FILE"] = str(sender.home / "key")

    def send_helper(self) -> None:
        """Once, before any run is timed. Tells what it has cost."""
        self.sender.environment["P2PCP_HELPER"] = os.environ.get("P2PCP_HELPER", "")
        counter = "awk '/eth0:/ { print $10 }' /proc/net/dev"
        for run in ("first", "second"):
            script = f'{counter}; : > empty; $P2PCP -q -F "$SSH_CONFIG" empty beta:; {counter}'
            before, after = map(int, self.sender.run(script, limit=TIME_LIMIT).split())
            print(f"The {run} run, with an empty file, has sent {(after - before) / 2**20:.2f} MiB", file=sys.stderr)

    def use_openssl(self, prefix: Path) -> None:
        """Only its two libraries, since the others there may not suit this system's programs."""
        libraries = self.sender.home / "openssl"
        libraries.mkdir()
        for name in ("libssl.so.3", "libcrypto.so.3"):
            (libraries / name).symlink_to((prefix / "lib" / name).resolve(strict=True))
        for host in (self.sender, self.receiver):
            host.environment["LD_LIBRARY_PATH"] = str(libraries)

    def run(self, tool: str) -> float:
        self.reset()
        if self.workload.job:
            seconds = self.time(LOCAL_JOBS[self.workload.job][tool])
            self.compare(inside="latest" if self.workload.job == "snapshot" else "")
        elif tool in PORTS and self.workload.through_ssh:
            seconds = self.time(f'$HOME/{tool} -F "$SSH_CONFIG" data "beta:$INBOX/"')
            self.compare()
        elif tool in PORTS:
            seconds = self.run_p2pcp(tool)
        elif tool == WDT:
            seconds = self.run_wdt()
        else:
            seconds = self.time(RIVALS[tool])
            self.compare(follows_links=tool == "scp")
        self.processor_seconds[tool].append(self.last_processor_seconds)
        return seconds

    def run_p2pcp(self, tool: str, words: str = "data") -> float:
        program, port = f"{METERED} $HOME/{tool}", PORTS[tool]
        peer = "beta" if self.workload.by_name else f"{self.receiver.address}:{port}"
        # The rivals overwrite too.
        script = f"{program} recv --once --port {port} --dir $INBOX --on-conflict overwrite"
        leave, flags = (" --allow delete,owners", " -a --delete") if self.workload.mirrors else ("", "")
        with self.receiving(script + leave, ready=listening(port)):
            seconds = self.time(f"{program} send {words} --to {peer}{flags}")
        if tool == OURS:
            for end, host in (("sender", self.sender), ("receiver", self.receiver)):
                self.peak_mib[end] = max(self.peak_mib[end], peak_mib(host))
        self.compare()
        return seconds

    def run_wdt(self) -> float:
        """Its receiver prints a URL with its ports and a fresh key, which the sender is given before the start."""
        self.receiver.run('rm -f "$WDT_URL"')
        script = f'wdt -directory "$INBOX/data" -ipv4 -hostname {self.receiver.address} > "$WDT_URL"'
        with self.receiving(script, ready='test -s "$WDT_URL"'):
            seconds = self.time(RIVALS[WDT])
        self.compare_regular_files()
        return seconds

    def reset(self) -> None:
        shutil.rmtree(self.inbox, ignore_errors=True)
        self.inbox.mkdir()
        if self.workload.already_there:
            subprocess.run(["cp", "-a", self.store.folder(self.workload.already_there), self.inbox], check=True)
        if self.workload.job == "snapshot":
            last = self.inbox / time.strftime("%Y-%m-%dT%H%M%SZ", time.gmtime())
            last.mkdir()
            (self.inbox / "data").rename(last / "data")
            (self.inbox / "latest").symlink_to(last.name)
        self.flush()
        if self.workload.job == "verify":
            # rsync would otherwise prove only the cache.
            evict = ["find", str(self.inbox), "-type", "f", "-exec", sys.executable, "-c", EVICT, "{}", "+"]
            subprocess.run(evict, check=True)
        if self.workload.repeats == 1:
            time.sleep(PAUSE_SECONDS)

    @contextmanager
    def receiving(self, script: str, *, ready: str) -> Iterator[None]:
        process = self.receiver.start(script, ready=ready)
        # Avahi probes for a name before it answers for it.
        time.sleep(3 if self.workload.by_name else 0.2)
        yield
        try:
            if process.wait(timeout=30):
                raise BenchError(f"the receiver ended with {process.returncode}")
        except subprocess.TimeoutExpired:
            raise BenchError("the receiver did not end") from None

    def time(self, script: str) -> float:
        """Reads the clock inside the host, since entering it takes as long as a small transfer does."""
        timed = f"""
            cd {quote(str(self.source.parent))}
            began=$EPOCHREALTIME
            {script} >&2
            {"sync --file-system $INBOX" if self.workload.onto_disk else ""}
            echo $began $EPOCHREALTIME
        """
        busy = busy_seconds()
        began, ended = self.sender.run(timed, limit=TIME_LIMIT).split()[-2:]
        self.last_processor_seconds = busy_seconds() - busy
        return float(ended) - float(began)

    def flush(self) -> None:
        subprocess.run(["sync", "--file-system", self.inbox], check=True)

    def compare(self, *, follows_links: bool = False, inside: str = "") -> None:
        links = [] if follows_links else ["--no-dereference"]
        command = ["diff", "--recursive", "--brief", *links, str(self.source), str(self.inbox / inside / "data")]
        if (found := subprocess.run(command, capture_output=True, text=True, errors="replace")).returncode:
            raise BenchError(f"a wrong copy: {(found.stdout + found.stderr)[:500].strip()}")

    def compare_regular_files(self) -> None:
        """For a tool that leaves out symbolic links and empty folders."""
        filecmp.clear_cache()
        for original in self.source.rglob("*"):
            if original.is_symlink() or not original.is_file():
                continue
            copy = self.inbox / original.relative_to(self.source.parent)
            if not (copy.is_file() and filecmp.cmp(original, copy, shallow=False)):
                raise BenchError(f"a wrong copy: {copy} is missing or differs")


@contextmanager
def lay_course(workload: Workload, binaries: dict[str, Path], store: Store, disk: Path) -> Iterator[Course]:
    with TemporaryDirectory(prefix="p2pcp-bench.", dir=disk if workload.onto_disk else store.root) as folder:
        scratch = Path(folder).resolve()
        with (
            closing(Host("alpha", "10.78.0.1", scratch / "alpha")) as sender,
            closing(Host("beta", "10.78.0.2", scratch / "beta")) as receiver,
        ):
            yield Course(workload, sender, receiver, binaries, store)


def take_turns(
    name: str, contenders: dict[str, Callable[[], float]], runs: int, *, field: Collection[str] = ()
) -> dict[str, float | None]:
    """Median times. Turns keep a busy moment from falling on one contender. One that fails once has no time.

    Only the fastest of `field` is of interest, so those that lag far behind it stop early.
    """
    times: defaultdict[str, list[float]] = defaultdict(list)
    failed = set()
    order = list(contenders)
    for _ in range(runs):
        for tool in order:
            if tool in failed:
                continue
            try:
                times[tool].append(contenders[tool]())
                print(f"{name}: {tool} {times[tool][-1]:.3f} s", file=sys.stderr)
            except BenchError as error:
                failed.add(tool)
                print(f"{name}: {tool} failed: {error}", file=sys.stderr)
        # A run inherits the state of memory and disk from the one before, so nobody always follows the same tool.
        order.reverse()
        best = {tool: min(times[tool]) for tool in field if tool not in failed}
        order = [tool for tool in order if tool not in best or best[tool] <= FAR_BEHIND * min(best.values())]
    return {tool: None if tool in failed else round(statistics.median(times[tool]), 4) for tool in contenders}


def measure(
    name: str,
    binaries: dict[str, Path],
    store: Store,
    disk: Path,
    *,
    runs: int,
    rivals: Collection[str],
    openssl: Path | None,
) -> Result:
    """Of `rivals`, those run that suit the workload."""
    workload = WORKLOADS[name]
    runs *= workload.repeats
    tools = [*([OURS] if workload.job else binaries), *(tool for tool in workload.rivals if tool in rivals)]
    with lay_course(workload, binaries, store, disk) as course:
        if workload.has_other_openssl and openssl:
            course.use_openssl(openssl)
        field = [tool for tool in tools if tool not in (OURS, *APART) and workload.repeats == 1]
        seconds = take_turns(name, {tool: partial(course.run, tool) for tool in tools}, runs, field=field)
    # The kernel counts in hundredths of a second, which says nothing about a very short run.
    timed = [tool for tool in tools if seconds[tool] is not None and workload.repeats == 1]
    processor = {tool: round(statistics.median(course.processor_seconds[tool]), 2) for tool in timed}
    peaks = {end: round(peak, 1) for end, peak in course.peak_mib.items() if peak and seconds[OURS] is not None}
    return Result(name, seconds, peaks, runs, processor)
