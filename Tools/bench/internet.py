"""Times transfers between two homes, through a relay and past it, beside croc and Magic Wormhole."""

import json
import os
import shutil
import statistics
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from threading import Timer

from data import MIB, Store
from homes import RELAY_PORT, ROUTERS, SERVER, Homes, lay_homes, seconds_of
from hosts import Link, listening
from results import duration, markdown

SIZE = 1024 * MIB
GIGABIT = Link(megabits=1000)
PROXY_PORT = 8888
LISTENERS, TRANSFERS, STRANGERS = 1000, 100, 2000


@dataclass(frozen=True)
class Lab:
    binary: Path
    memory: Path
    runs: int

    @property
    def film(self) -> Path:
        return self.memory / "film"

    def homes(self, first: str, second: str, link: Link = GIGABIT) -> AbstractContextManager[Homes]:
        return lay_homes(self.binary, self.memory, (first, second), link)

    def check_arrival(self, homes: Homes) -> None:
        homes.beta.run(f"cmp {self.film} inbox/film; rm inbox/film")

    def row(
        self, name: str, homes: Homes, url: str, *, settings: str = "", halfway: Callable[[], None] | None = None
    ) -> list[str]:
        times, summaries = [], []
        for _ in range(self.runs):
            if halfway:
                Timer(4, halfway).start()
            send = f"{settings} $P2PCP send {self.film} --json --key-file $KEY --to {url} > events"
            times.append(seconds_of(homes.alpha, send))
            summaries.append(json.loads(homes.alpha.run("tail -n 1 events")))
            self.check_arrival(homes)
            if not homes.server.run(f"if {listening(RELAY_PORT)}; then echo yes; fi"):
                homes.start_relay()
                homes.beta.run("""until tail -n 3 events | grep -q '"waiting":true'; do sleep 0.1; done""")
        time = statistics.median(times)
        relayed = max(summary["relayed_bytes"] / summary["wire_bytes"] for summary in summaries)
        extra = max(summary["wire_bytes"] - SIZE for summary in summaries) / MIB
        return [name, duration(time), f"{SIZE * 8 / time / 1e6:.0f}", f"{relayed:.1%}", f"{extra:.1f}"]


def transfers(rows: list[list[str]]) -> str:
    legend = "For 1 GiB. Times are medians, in seconds; the last two columns are the worst of the runs."
    return markdown(["Homes"], ["Time", "Mbit/s", "Relayed", "Extra MiB"], rows) + "\n" + legend


def routers(lab: Lab) -> str:
    rows = []
    for first, second in product(ROUTERS, repeat=2):
        with lab.homes(first, second) as homes:
            rows.append(lab.row(f"{first} to {second}", homes, homes.start_receiver()))
    return transfers(rows)


def direct(lab: Lab) -> str:
    with lab.homes("plain", "plain") as homes:
        rows = [lab.row("plain, the relay killed after 4 s", homes, homes.start_receiver(), halfway=homes.kill_relay)]
    for name, link in (("no limit on the rate", Link()), ("40 ms", Link(round_trip_ms=40))):
        with lab.homes("plain", "plain", link) as homes:
            rows.append(lab.row(f"plain, {name}", homes, homes.start_receiver()))
    return transfers(rows)


def obstacles(lab: Lab) -> str:
    with lab.homes("plain", "plain") as homes:
        homes.let_out_only(RELAY_PORT)
        rows = [lab.row("only port 443 out", homes, homes.start_receiver())]
    with lab.homes("plain", "plain") as homes:
        homes.let_out_only(PROXY_PORT)
        (homes.server.home / "proxy.conf").write_text(f"Port {PROXY_PORT}\nConnectPort 443\nLogLevel Critical\n")
        homes.server.start("tinyproxy -d -c proxy.conf", ready=listening(PROXY_PORT))
        proxy = f"HTTPS_PROXY=http://{SERVER}:{PROXY_PORT}"
        rows.append(lab.row("only through tinyproxy", homes, homes.start_receiver(proxy), settings=proxy))
    with lab.homes("plain", "random") as homes:

        def restart() -> None:
            homes.kill_relay()
            homes.start_relay()

        rows.append(lab.row("the relay restarted after 4 s", homes, homes.start_receiver(), halfway=restart))
    return transfers(rows)


def tiny(lab: Lab) -> str:
    """The direct way is a port that beta's router forwards."""
    round_trip = 40
    with lab.homes("plain", "random", Link(round_trip_ms=round_trip)) as homes:
        url = homes.start_receiver()
        homes.routers[1].run(f"nft add rule home forwarded tcp dport 7000 dnat to {homes.beta.address}:7878")
        times: dict[str, list[float]] = {"198.51.100.3:7000": [], url: []}
        for run, peer in product(range(5 * lab.runs), times):
            homes.alpha.run(f"echo {run} > note; rm -f {homes.beta.home}/inbox/note")
            times[peer].append(seconds_of(homes.alpha, f"$P2PCP send note -q --key-file $KEY --to {peer}"))
    straight, relayed = (statistics.median(each) * 1000 for each in times.values())
    return (
        f"A tiny file at {round_trip} ms: {straight:.0f} ms directly and {relayed:.0f} ms through the relay, "
        f"{(relayed - straight) / round_trip:.1f} round trips more."
    )


# Each holds a connection, half of them amid a TLS handshake, and comes back as soon as it is thrown out.
STRANGERS_SCRIPT = """
import resource, select, socket, ssl, sys
resource.setrlimit(resource.RLIMIT_NOFILE, (4096, 4096))
incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
try:
    ssl.create_default_context().wrap_bio(incoming, outgoing, server_hostname="relay").do_handshake()
except ssl.SSLWantReadError:
    hello = outgoing.read()
poll, held = select.poll(), {}
while True:
    while len(held) < int(sys.argv[3]):
        stranger = socket.create_connection((sys.argv[1], int(sys.argv[2])))
        stranger.send(hello if stranger.fileno() % 2 else hello[:20])
        held[stranger.fileno()] = stranger
        poll.register(stranger, select.POLLRDHUP)
    print("ready", flush=True)
    select.select([], [], [], 1)
    for number, _ in poll.poll(0):
        poll.unregister(number)
        held.pop(number).close()
"""


def crowd(lab: Lab) -> str:
    with lab.homes("plain", "random", Link()) as homes:
        listener = f"P2PCP_HOME=$HOME/$n {homes.recv} --port 0 --no-advertise --mkpath --dir inbox/$n > $n.events"
        waits = "until grep -qs relay_url $n.events; do sleep 0.02; done"
        homes.beta.start(f"for n in $(seq {LISTENERS}); do {listener} & {waits}; done; touch up; wait", ready="true")
        homes.beta.run("until [[ -e up ]]; do sleep 1; done", limit=240)
        urls = [json.loads(line)["relay_url"] for line in homes.beta.run("head -qn 1 *.events").splitlines()]
        (homes.alpha.home / "strangers.py").write_text(STRANGERS_SCRIPT)
        homes.alpha.start(f"python3 strangers.py {SERVER} {RELAY_PORT} {STRANGERS}", ready="grep -q ready log")
        homes.alpha.run(f"head -c 16M {lab.film} > part")
        (homes.alpha.home / "urls").write_text("\n".join(urls[:TRANSFERS]))
        time = seconds_of(homes.alpha, "xargs -a urls -P 0 -n 1 $P2PCP send part -q --key-file $KEY --to")
        whole = homes.beta.run(f"for file in inbox/*/part; do cmp $file {homes.alpha.home}/part; echo; done | wc -l")
        lost = homes.beta.run("""{ grep -l '"waiting":false' *.events || true; } | wc -l""")
        peak = int(homes.server.run("grep VmHWM /proc/$(<relay.pid)/status").split()[1]) / 1024
    return (
        f"{len(urls):,} listeners and {STRANGERS:,} slow strangers: {whole} of {TRANSFERS} transfers of 16 MiB arrived "
        f"in {time:.0f} s, {lost} listeners lost the relay, and it had at most {peak:.0f} MiB."
    )


def croc(lab: Lab, homes: Homes, run: int) -> float:
    if run == 0:
        homes.server.start("croc relay", ready=listening(9009))
    command = f"CROC_SECRET=code-of-run-{run} croc --relay {SERVER}:9009 --relay6 '' --yes --ignore-stdin"
    homes.alpha.start(f"{command} send --no-local {lab.film}", ready="grep -qi 'code is' log")
    return seconds_of(homes.beta, f"mkdir -p inbox; cd inbox; {command}")


def wormhole(lab: Lab, homes: Homes, run: int) -> float:
    if run == 0:
        homes.server.start("twist3 wormhole-mailbox --port tcp:4000", ready=listening(4000))
        homes.server.start("twist3 transitrelay --port tcp:4001", ready=listening(4001))
    command = f"wormhole --relay-url ws://{SERVER}:4000/v1 --transit-helper tcp:{SERVER}:4001"
    homes.alpha.start(f"{command} send --code {run + 1}-code {lab.film}", ready="grep -qi 'code is' log")
    return seconds_of(homes.beta, f"mkdir -p inbox; cd inbox; {command} receive --accept-file {run + 1}-code")


def rivals(lab: Lab) -> str:
    """A rival's time starts when its sender shows the code, and so leaves out what that has hashed by then."""
    tools = [tool for tool in (croc, wormhole) if shutil.which(tool.__name__)]
    rows = []
    for first, second in (("plain", "plain"), ("plain", "random")):
        with lab.homes(first, second) as homes:
            cells = lab.row(f"{first} to {second}", homes, homes.start_receiver())[:2]
            for tool in tools:
                times = []
                for run in range(lab.runs):
                    times.append(tool(lab, homes, run))
                    lab.check_arrival(homes)
                cells.append(duration(statistics.median(times)))
        rows.append(cells)
    return markdown(["Homes"], ["p2pcp", *(tool.__name__ for tool in tools)], rows)


CASES = {case.__name__: case for case in (routers, direct, obstacles, tiny, crowd, rivals)}


def measure(binary: Path, store: Store, *, cases: list[str], runs: int) -> None:
    lab = Lab(binary, store.root, runs)
    with lab.film.open("wb") as film:
        for _ in range(SIZE // MIB):
            film.write(os.urandom(MIB))
    for name in cases:
        print(CASES[name](lab), end="\n\n", flush=True)
