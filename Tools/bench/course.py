"""Times the tools on one workload. A run lasts from the sender's start until the copy is flushed."""

import filecmp
import shutil
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from shlex import quote

from data import Store
from hosts import BenchError, Host, connect, listening
from results import OURS, Result
from workloads import RIVALS, WDT, WORKLOADS, Workload

PORT = 7878
TIME_LIMIT = 300
# A wrapper of its own, because a process inherits its parent's peak and Python's would hide a small one.
METERED = "command time --quiet --format %M --output $HOME/peak-kib $P2PCP"


class Course:
    """Two hosts, ready for any tool to send one workload."""

    def __init__(self, workload: Workload, sender: Host, receiver: Host, binary: Path, store: Store) -> None:
        self.workload, self.sender, self.receiver, self.store = workload, sender, receiver, store
        self.source = store.folder(workload.source)
        self.inbox = receiver.home / "inbox"
        self.peak_mib = {"sender": 0.0, "receiver": 0.0}
        connect(sender, receiver, workload.link)

        ssh_config = sender.home / "ssh.conf"
        ssh_config.write_text(receiver.start_sshd())
        for host in (sender, receiver):
            (host.home / "p2pcp").symlink_to(binary)
            host.environment |= {"P2PCP": f"{host.home}/p2pcp", "INBOX": str(self.inbox)}
        sender.environment |= {"SSH": f"ssh -F {ssh_config}", "SSH_CONFIG": str(ssh_config)}
        for host in (sender, receiver):
            host.environment["WDT_URL"] = str(receiver.home / "wdt-url")

        if workload.by_name:
            for host, peer, name in ((sender, receiver, "beta"), (receiver, sender, "alpha")):
                host.start_avahi()
                host.run(f"$P2PCP trust {quote(peer.run('$P2PCP id'))} --name {name}")
        else:
            sender.run("$P2PCP keygen key")
            for host in (sender, receiver):
                host.environment["P2PCP_KEY_FILE"] = str(sender.home / "key")

    def run(self, tool: str) -> float:
        self.reset()
        if tool == OURS:
            return self.run_p2pcp()
        if tool == WDT:
            return self.run_wdt()
        seconds = self.time(RIVALS[tool])
        self.compare(follows_links=tool == "scp")
        return seconds

    def run_p2pcp(self) -> float:
        peer = "beta" if self.workload.by_name else f"{self.receiver.address}:{PORT}"
        # The rivals overwrite too.
        script = f"{METERED} recv --once --port {PORT} --dir $INBOX --on-conflict overwrite"
        with self.receiving(script, ready=listening(PORT)):
            seconds = self.time(f"{METERED} send data --to {peer}")
        for end, host in (("sender", self.sender), ("receiver", self.receiver)):
            self.peak_mib[end] = max(self.peak_mib[end], int((host.home / "peak-kib").read_text()) / 1024)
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
        self.flush()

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
        began, ended = self.sender.run(timed, limit=TIME_LIMIT).split()[-2:]
        return float(ended) - float(began)

    def flush(self) -> None:
        subprocess.run(["sync", "--file-system", self.inbox], check=True)

    def compare(self, *, follows_links: bool = False) -> None:
        links = [] if follows_links else ["--no-dereference"]
        command = ["diff", "--recursive", "--brief", *links, str(self.source), str(self.inbox / "data")]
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


def measure(name: str, binary: Path, store: Store, scratch: Path, *, runs: int, alone: bool) -> Result:
    """The tools take turns, so that a busy moment does not fall on one of them. One that fails once has no time."""
    workload = WORKLOADS[name]
    tools = [OURS] if alone else [OURS, *(tool for tool in workload.rivals if tool != WDT or shutil.which(WDT))]
    times: defaultdict[str, list[float]] = defaultdict(list)
    failed = set()
    with (
        closing(Host("alpha", "10.78.0.1", scratch / "alpha")) as sender,
        closing(Host("beta", "10.78.0.2", scratch / "beta")) as receiver,
    ):
        course = Course(workload, sender, receiver, binary, store)
        for tool in tools * runs:
            if tool in failed:
                continue
            try:
                times[tool].append(course.run(tool))
                print(f"{name}: {tool} {times[tool][-1]:.3f} s", file=sys.stderr)
            except BenchError as error:
                failed.add(tool)
                print(f"{name}: {tool} failed: {error}", file=sys.stderr)
    seconds = {tool: None if tool in failed else round(statistics.median(times[tool]), 4) for tool in tools}
    peaks = {} if OURS in failed else {end: round(peak, 1) for end, peak in course.peak_mib.items()}
    return Result(name, seconds, peaks, runs)
