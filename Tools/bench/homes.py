"""Two homes, each behind a router of its own, and a server with a relay that both can reach."""

import json
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from hosts import Host, Link, bring_up, lay_cable, lay_delay_line, listening, shape

SERVER = "198.51.100.1"
RELAY_PORT = 443
# How a router picks ports, and what it does with a connection that nobody inside has asked for.
ROUTERS = {
    "plain": ("masquerade", "drop"),
    "random": ("masquerade fully-random", "drop"),
    "resets": ("masquerade", "reject with tcp reset"),
}


@dataclass(frozen=True)
class Homes:
    """Every host has $P2PCP, the shared key $KEY and the relay's token $TOKEN."""

    server: Host
    alpha: Host
    beta: Host
    routers: list[Host]

    def start_relay(self) -> None:
        relay = f"$P2PCP relay -q --port {RELAY_PORT} --token-file $TOKEN"
        self.server.start(f"{relay} & echo $! > relay.pid; wait", ready=listening(RELAY_PORT))

    def kill_relay(self) -> None:
        self.server.run("kill -KILL $(<relay.pid)")

    @property
    def recv(self) -> str:
        return f"$P2PCP recv --json --key-file $KEY --relay {SERVER}:{RELAY_PORT} --relay-token-file $TOKEN"

    def start_receiver(self, settings: str = "") -> str:
        """Returns its URL. `settings` are variables for it."""
        self.beta.start(f"{settings} {self.recv} --dir inbox > events", ready="grep -qs relay_url events")
        return str(json.loads(self.beta.run("head -n 1 events"))["relay_url"])

    def let_out_only(self, port: int) -> None:
        for router in self.routers:
            router.run(f"nft insert rule home through iifname eth0 tcp dport != {port} drop")


def seconds_of(host: Host, script: str) -> float:
    """Without the time that it takes to enter the host."""
    start, end = host.run(f"echo $EPOCHREALTIME; {{ {script}; }} >&2; echo $EPOCHREALTIME", limit=300).split()
    return float(end) - float(start)


@contextmanager
def lay_homes(binary: Path, memory: Path, kinds: tuple[str, str], link: Link) -> Iterator[Homes]:
    """The link's rate is that of each home's way out, and each home's cable has half of its delay."""
    with TemporaryDirectory(dir=memory) as folder, ExitStack() as stack:

        def host(name: str, address: str) -> Host:
            made = stack.enter_context(closing(Host(name, address, Path(folder, name))))
            made.environment |= {"P2PCP": str(binary), "KEY": f"{folder}/key", "TOKEN": f"{folder}/token"}
            return made

        server = host("server", SERVER)
        server.run("$P2PCP keygen $KEY; $P2PCP keygen $TOKEN")
        server.run(f"ip link add internet up type bridge; ip address add {SERVER}/24 dev internet")
        machines, routers = [], []
        for number, (name, kind) in enumerate(zip(("alpha", "beta"), kinds, strict=True), start=2):
            machine, router = host(name, f"192.168.{number}.2"), host(f"{name}-router", f"192.168.{number}.1")
            join_home(machine, router, link)
            join_internet(router, server, number, kind)
            machines.append(machine)
            routers.append(router)
        homes = Homes(server, machines[0], machines[1], routers)
        homes.start_relay()
        yield homes


def join_home(machine: Host, router: Host, link: Link) -> None:
    if link.round_trip_ms:
        lay_delay_line(machine, router, Link(round_trip_ms=link.round_trip_ms // 2))
    else:
        lay_cable(machine, router, "eth0")
    bring_up("eth0", {machine: machine.address, router: router.address})
    machine.run(f"ip route add default via {router.address}")
    if link.megabits:
        shape(machine, "eth0", link.megabits)


def join_internet(router: Host, server: Host, number: int, kind: str) -> None:
    cable = f"ip link add wan netns {router.anchor.pid} type veth peer port{number} netns {server.anchor.pid}"
    subprocess.run(cable.split(), env=router.environment, check=True)
    server.run(f"ip link set port{number} master internet up")
    bring_up("wan", {router: f"198.51.100.{number}"})
    ports, strangers = ROUTERS[kind]
    router.run(f"""
        echo 1 > /proc/sys/net/ipv4/ip_forward
        nft 'table ip home {{
            chain forwarded {{ type nat hook prerouting priority -100; }}
            chain out {{ type nat hook postrouting priority 100; oifname wan {ports}; }}
            chain in {{ type filter hook input priority 0; iifname wan meta l4proto tcp ct state new {strangers}; }}
            chain through {{ type filter hook forward priority 0; iifname wan ct state new ct status ! dnat drop; }}
        }}'
    """)
    # The bridge passes nothing until it has noticed the cable.
    while "state forwarding" not in server.run(f"bridge link show dev port{number}"):
        time.sleep(0.02)
