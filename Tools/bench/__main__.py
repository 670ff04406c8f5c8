"""Times p2pcp beside rsync, scp and tar over ssh, and beside WDT and syq if they are on PATH.

The tools run between two network namespaces, and every copy is checked.
"""

import argparse
import hashlib
import os
import shutil
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import backups
import chart
import fetching
import fleet
import internet
import limits
import links
import lists
import many
import results
import watching
import web
from course import measure
from data import LARGE_MEBIBYTES, Store
from hosts import BenchError
from workloads import OPTIONAL, RIVALS, RSNAPSHOT, UDPCAST, WORKLOADS

TOOLS = [*RIVALS, "cp", RSNAPSHOT, UDPCAST]


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def workload_name(text: str) -> str:
    if text not in WORKLOADS:
        raise argparse.ArgumentTypeError(f"{text!r} is none of {', '.join(WORKLOADS)}")
    return text


def installed_rivals() -> list[str]:
    return [tool for tool in TOOLS if tool not in OPTIONAL or shutil.which(tool)]


def rival_names(text: str) -> list[str]:
    names = text.split(",")
    for name in names:
        if name not in TOOLS:
            raise argparse.ArgumentTypeError(f"{name!r} is none of {', '.join(TOOLS)}")
        if name not in installed_rivals():
            raise argparse.ArgumentTypeError(f"{name} is not on PATH")
    return names


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 Tools/bench", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)

    timing = argparse.ArgumentParser(add_help=False)
    timing.add_argument("--p2pcp", type=Path, default=Path(".build/release/p2pcp"), metavar="BINARY")
    timing.add_argument("--runs", type=count, default=3, metavar="N", help="take the median of N runs (default: 3)")
    timing.add_argument("--disk", type=Path, default=Path("/var/tmp"), metavar="DIR", help="for the -disk workloads")

    run = commands.add_parser(
        "run",
        parents=[timing],
        help="measure, and print the table (needs root)",
        epilog="workloads:\n" + "\n".join(f"  {name:14}{each.about}" for name, each in WORKLOADS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    run.add_argument("workloads", nargs="*", type=workload_name, metavar="WORKLOAD", help="default: all")
    run.add_argument("--baseline", type=Path, metavar="BINARY", help="another p2pcp, to take turns with the first")
    field = run.add_mutually_exclusive_group()
    field.add_argument("--rivals", type=rival_names, metavar="A,B", help=f"only these, of {', '.join(TOOLS)}")
    field.add_argument("--alone", action="store_true", help="leave the other tools out")
    run.add_argument("--openssl", type=Path, metavar="PREFIX", help="where OpenSSL 3.6 is installed, for big-openssl")
    run.add_argument(
        "--save",
        type=Path,
        metavar="FILE",
        help="add each row to FILE as a JSON line; the same command goes on from it",
    )

    bounds = commands.add_parser(
        "limits", parents=[timing], help="measure p2pcp against bare TCP, TLS and the disk (needs root)"
    )
    bounds.add_argument("--only", choices=limits.WORKLOAD_NAMES, help="default: both")
    bounds.add_argument("--size", type=count, default=LARGE_MEBIBYTES, metavar="MIB", help="default: %(default)s")
    bounds.add_argument("--streams", type=count, default=4, metavar="N", help="for bare TCP and TLS (default: 4)")

    pulls = commands.add_parser("get", parents=[timing], help="measure get beside send, rsync and scp (needs root)")
    pulls.add_argument("--only", choices=fetching.WORKLOAD_NAMES, help="default: all")
    commands.add_parser("many", parents=[timing], help="measure a million files: sent, mirrored, listed (needs root)")
    commands.add_parser("lists", parents=[timing], help="measure long lists of patterns and paths (needs root)")
    commands.add_parser("backups", parents=[timing], help="measure the space and memory of snapshots (needs root)")
    commands.add_parser("links", parents=[timing], help="measure two links beside one, and a cut (needs root)")
    many = commands.add_parser(
        "fleet", parents=[timing], help="measure 16 receivers beside one, and faults (needs root)"
    )
    many.add_argument("--only", action="append", choices=fleet.CASES, help="repeatable; default: all")

    homes = commands.add_parser(
        "internet", parents=[timing], help="measure the relay, beside croc and Magic Wormhole (needs root)"
    )
    homes.add_argument("--only", action="append", choices=internet.CASES, help="repeatable; default: all")

    changes = commands.add_parser(
        "watch", parents=[timing], help="measure --watch beside lsyncd and Syncthing (needs root)"
    )
    changes.add_argument("--only", action="append", choices=watching.CASES, help="repeatable; default: all")

    browsers = commands.add_parser("web", parents=[timing], help="measure --web beside nginx, with curl (needs root)")
    browsers.add_argument("--size", type=count, default=web.MEBIBYTES, metavar="MIB", help="default: %(default)s")

    report = commands.add_parser("report", help="print the table of saved results; a later line replaces an earlier")
    report.add_argument("files", nargs="+", type=Path, metavar="FILE")
    report.add_argument("--chart", type=Path, metavar="SVG", help="also draw them, such as in docs/performance.svg")
    return parser.parse_args()


@contextmanager
def store_in_memory() -> Iterator[Store]:
    with TemporaryDirectory(prefix="p2pcp-bench.", dir="/dev/shm") as memory:
        yield Store(Path(memory))


def find_limits(options: argparse.Namespace) -> list[limits.Row]:
    binary = options.p2pcp.resolve(strict=True)
    names = [options.only] if options.only else list(limits.WORKLOAD_NAMES)
    with store_in_memory() as store:
        return limits.measure(
            binary, store, options.disk, names=names, runs=options.runs, mebibytes=options.size, streams=options.streams
        )


def run(options: argparse.Namespace) -> list[results.Result]:
    binaries = {results.OURS: options.p2pcp.resolve(strict=True)}
    if options.baseline:
        binaries[results.BASELINE] = options.baseline.resolve(strict=True)
    rivals = [] if options.alone else options.rivals or installed_rivals()
    possible = [name for name, workload in WORKLOADS.items() if options.openssl or not workload.has_other_openssl]
    names = options.workloads or possible
    if set(names) - set(possible):
        raise BenchError("big-openssl needs --openssl")
    choices = repr((options.runs, rivals, options.disk, options.openssl)).encode()
    setup = hashlib.sha256(choices + b"".join(binary.read_bytes() for binary in binaries.values())).hexdigest()[:16]
    saved = results.load([options.save]) if options.save and options.save.exists() else []
    measured = {result.workload: result for result in saved if result.setup == setup and result.ours}
    with store_in_memory() as store:
        for name in names:
            if name in measured:
                print(f"{name}: taken from {options.save}", file=sys.stderr)
                continue
            store.keep_only(set(WORKLOADS[name].data_sets))
            if WORKLOADS[name].receivers > 1:
                result = fleet.measure_beside_rivals(
                    name, binaries[results.OURS], store, runs=options.runs, rivals=rivals
                )
            else:
                result = measure(
                    name, binaries, store, options.disk, runs=options.runs, rivals=rivals, openssl=options.openssl
                )
            measured[name] = replace(result, setup=setup)
            if options.save:
                results.append(measured[name], options.save)
    return [measured[name] for name in names]


def main() -> int:
    options = parse_arguments()
    # So that the data is removed, however the run is stopped.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        if options.command != "report" and os.geteuid() != 0:
            raise BenchError("making network namespaces needs root")
        if options.command == "limits":
            rows = find_limits(options)
            print(limits.table(rows, options.size))
            return int(not all(row.seconds and row.ours for row in rows))
        if options.command == "get":
            names = [options.only] if options.only else list(fetching.WORKLOAD_NAMES)
            with store_in_memory() as store:
                binary = options.p2pcp.resolve(strict=True)
                table = fetching.measure(binary, store, options.disk, names=names, runs=options.runs)
            print(table)
            return int("failed" in table)
        if subject := {"links": links.measure, "lists": lists.measure, "many": many.measure}.get(options.command):
            with store_in_memory() as store:
                print(subject(options.p2pcp.resolve(strict=True), store, options.disk, runs=options.runs))
            return 0
        if options.command == "internet":
            with store_in_memory() as store:
                cases, binary = options.only or list(internet.CASES), options.p2pcp.resolve(strict=True)
                internet.measure(binary, store, cases=cases, runs=options.runs)
            return 0
        if options.command == "backups":
            with store_in_memory() as store:
                print(backups.measure(options.p2pcp.resolve(strict=True), store, options.disk))
            return 0
        if options.command == "watch":
            with store_in_memory() as store:
                cases, binary = options.only or list(watching.CASES), options.p2pcp.resolve(strict=True)
                print(watching.measure(binary, store, options.disk, cases=cases))
            return 0
        if options.command == "web":
            binary = options.p2pcp.resolve(strict=True)
            times, peak = web.measure(binary, options.disk, runs=options.runs, mebibytes=options.size)
            print(web.table(times, options.size, peak))
            return int(not all(row.ours and row.nginx for row in times))
        if options.command == "fleet":
            with store_in_memory() as store:
                cases, binary = options.only or list(fleet.CASES), options.p2pcp.resolve(strict=True)
                print(fleet.measure_cases(cases, binary, store, runs=options.runs))
            return 0
        if options.command == "run":
            measured = run(options)
            print(results.table(measured))
            return int(any(result.ours is None for result in measured))
        if not (saved := results.load(options.files)):
            raise BenchError("there are no results")
        print(results.table(saved))
        if options.chart:
            options.chart.write_text(chart.draw(saved), encoding="utf-8")
        return 0
    except (BenchError, OSError, ValueError) as error:
        print(f"bench: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
