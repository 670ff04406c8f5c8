"""What is sent, over which link, and against whom."""

from dataclasses import dataclass, replace

import data
from data import DataSet
from hosts import Link

WDT = "wdt"
SYQ = "syq"
RSNAPSHOT = "rsnapshot"
# These take part if they are on PATH.
OPTIONAL = (WDT, SYQ, RSNAPSHOT)
# Only for many receivers, where `fleet.py` runs it.
UDPCAST = "udpcast"

# Each runs in the folder that holds `data`, and leaves a copy of that in $INBOX on the host `beta`.
RIVALS = {
    "rsync": 'rsync -a -e "$SSH" data "beta:$INBOX/"',
    "rsync-z": 'rsync -a -z --compress-choice=zstd -e "$SSH" data "beta:$INBOX/"',
    "rsync-delete": 'rsync -a --delete -e "$SSH" data "beta:$INBOX/"',
    "rsync-S": 'rsync -a --sparse -z --compress-choice=zstd -e "$SSH" data "beta:$INBOX/"',
    # One for each of two links, with the files divided by hand.
    "rsync-2": 'rsync -aR -e "$SSH" data/first "beta:$INBOX/" &'
    ' rsync -aR -e "$SSH -o HostName=$SECOND_ADDRESS" data/second "beta:$INBOX/"; wait $!',
    "scp": 'scp -F "$SSH_CONFIG" -r -p data "beta:$INBOX/"',
    "tar": 'tar -c data | $SSH beta "tar -x -C $INBOX"',
    "tar-zstd": 'tar -c data | zstd -1 -T2 | $SSH beta "zstd -d | tar -x -C $INBOX"',
    "tar-S": 'tar -c --sparse data | $SSH beta "tar -x -C $INBOX"',
    # Given the far end's program, it downloads none.
    SYQ: 'SYQ_NO_UPDATE_CHECK=1 syq cp -q --preserve=permissions --rsh "$SSH" --syq-path "$(command -v syq)"'
    ' data --to beta --into "$INBOX"',
    WDT: 'wdt -directory data -progress_report_interval_millis 0 - < "$WDT_URL"',
}

# What each tool runs for a job that needs no second host. The last snapshot is $INBOX/latest.
LOCAL_JOBS = {
    "copy": {"p2pcp": '$P2PCP data "$INBOX/" -a', "cp": 'cp -a data "$INBOX/"', "rsync": 'rsync -a data "$INBOX/"'},
    "snapshot": {
        "p2pcp": '$P2PCP data "$INBOX/" -a --snapshot',
        "rsync": 'rsync -a --link-dest="$INBOX/latest/" data "$INBOX/new/" && ln -sfn new "$INBOX/latest"',
        RSNAPSHOT: r"""{
            mv "$INBOX"/*Z "$INBOX/night.0" && ln -sfn night.0 "$INBOX/latest"
            printf '%s\t%b\n' config_version 1.2 snapshot_root "$INBOX/" cmd_cp /bin/cp cmd_rsync /usr/bin/rsync \
                retain 'night\t2' rsync_long_args --delete backup "$PWD/data/\tdata/" > "$HOME/rsnapshot.conf"
            rsnapshot -c "$HOME/rsnapshot.conf" night
        }""",
    },
    "verify": {"p2pcp": '$P2PCP verify -a data "$INBOX/"', "rsync": 'rsync -nac data "$INBOX/"'},
}

UNLIMITED = Link()
GIGABIT = Link(megabits=1000)
FAR = Link(megabits=200, round_trip_ms=40, loss_percent=0.1)
FAR_RIVALS = ("rsync", "rsync-z", "tar-zstd", SYQ, WDT)
SSH_RIVALS = ("rsync", "scp", SYQ)
# scp takes a round trip for each file, and would be most of the benchmark's time.
TREE_RIVALS = ("rsync", "rsync-z", "tar", "tar-zstd", SYQ, WDT)


@dataclass(frozen=True)
class Workload:
    about: str
    source: DataSet
    link: Link = UNLIMITED
    rivals: tuple[str, ...] = ("rsync", "rsync-z", "scp", "tar", "tar-zstd", SYQ, WDT)
    already_there: DataSet | None = None
    onto_disk: bool = False
    by_name: bool = False
    mirrors: bool = False
    has_other_openssl: bool = False
    # p2pcp logs in as the rivals do, to a host that has only the helper.
    through_ssh: bool = False
    has_firewall: bool = False
    # One of LOCAL_JOBS.
    job: str | None = None
    receivers: int = 1
    # Multiplies the number of runs, where one is so short that it varies much.
    repeats: int = 1

    @property
    def data_sets(self) -> list[DataSet]:
        return [self.source, self.already_there] if self.already_there else [self.source]


def mirror(about: str, source: DataSet, already_there: DataSet, link: Link = UNLIMITED) -> Workload:
    return Workload(about, source, link, rivals=("rsync-delete",), already_there=already_there, mirrors=True)


def local(about: str, job: str, source: DataSet, already_there: DataSet | None = None) -> Workload:
    rivals = tuple(tool for tool in LOCAL_JOBS[job] if tool != "p2pcp")
    return Workload(about, source, rivals=rivals, already_there=already_there, onto_disk=True, job=job)


WORKLOADS = {
    "big": Workload("2 GiB of random bytes, into memory", data.large_noise),
    "big-disk": Workload("2 GiB of random bytes, onto disk", data.large_noise, onto_disk=True),
    "big-openssl": Workload(
        "As big-disk, both with OpenSSL 3.6", data.large_noise, rivals=(WDT,), onto_disk=True, has_other_openssl=True
    ),
    "tree": Workload("Linux 6.1 source tree, into memory", data.kernel_tree, rivals=TREE_RIVALS),
    "tree-disk": Workload("Linux 6.1 source tree, onto disk", data.kernel_tree, rivals=TREE_RIVALS, onto_disk=True),
    "random-1g": Workload("256 MiB of random bytes, 1 Gbit/s", data.noise, GIGABIT),
    "text-1g": Workload("1 GiB of source text, 1 Gbit/s", data.text, GIGABIT),
    "mixed-100m": Workload("96 MiB text + 32 MiB random, 100 Mbit/s", data.text_then_noise, Link(megabits=100)),
    "far": Workload("Linux docs, 200 Mbit/s, 40 ms, 0.1% loss", data.kernel_documentation, FAR, FAR_RIVALS),
    "far-bbr": Workload(
        "As far, with BBR for every tool", data.kernel_documentation, replace(FAR, congestion_control="bbr"), FAR_RIVALS
    ),
    "two-links": Workload(
        "128 MiB of random bytes, 2 links of 200 Mbit/s",
        data.two_noises,
        Link(megabits=200, second_megabits=200),
        rivals=("rsync", "rsync-2"),
    ),
    "tiny": Workload("One file of 6 bytes", data.greeting, repeats=5),
    "again": Workload(
        "Linux tree that is already there", data.kernel_tree, rivals=("rsync", SYQ), already_there=data.kernel_tree
    ),
    "edit": Workload(
        "9 bytes put into 256 MiB, 1 Gbit/s",
        data.edited_noise,
        GIGABIT,
        rivals=("rsync", SYQ),
        already_there=data.noise,
    ),
    "mirror": mirror("Linux tree, 1% changed, with -a --delete", data.changed_kernel_tree, data.kernel_tree),
    "mirror-again": mirror("Linux tree, unchanged, with -a --delete", data.kernel_tree, data.kernel_tree),
    "rename": mirror("A renamed folder of 1 GiB, 1 Gbit/s", data.renamed_album, data.album, GIGABIT),
    "sparse": Workload("8 GiB disk image that holds 64 MiB", data.sparse_image, rivals=("rsync-S", "tar-S")),
    "fleet": Workload(
        "64 MiB to 16 receivers, 100 Mbit/s each",
        data.short_noise,
        Link(megabits=100),
        rivals=(UDPCAST, "rsync"),
        receivers=16,
    ),
    "ssh-tiny": Workload("As tiny, through ssh", data.greeting, rivals=SSH_RIVALS, through_ssh=True, repeats=5),
    "ssh-firewall": Workload(
        "The same, with only port 22 open",
        data.greeting,
        rivals=("rsync", "scp"),
        through_ssh=True,
        has_firewall=True,
        repeats=5,
    ),
    "ssh-far": Workload(
        "As far, through ssh", data.kernel_documentation, FAR, ("rsync", "rsync-z", SYQ), through_ssh=True
    ),
    "ssh-disk": Workload(
        "As big-disk, through ssh", data.large_noise, rivals=SSH_RIVALS, onto_disk=True, through_ssh=True
    ),
    "copy-big": local("2 GiB of random bytes, a local copy", "copy", data.large_noise),
    "copy-tree": local("Linux tree, a local copy", "copy", data.kernel_tree),
    "snapshot": local("Linux tree, 1% changed, a snapshot", "snapshot", data.changed_kernel_tree, data.kernel_tree),
    "verify": local("Linux tree, compared with its copy on disk", "verify", data.kernel_tree, data.kernel_tree),
    "by-name": Workload("One small file to a paired peer, by name", data.greeting, rivals=(), by_name=True, repeats=5),
}
