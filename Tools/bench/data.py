"""The data that is sent. A data set is a function that fills a folder, in the same way every time."""

import lzma
import os
import random
import shutil
import subprocess
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

DataSet = Callable[[Path], None]

MIB = 1 << 20
LARGE_MEBIBYTES = 2048
KERNEL = "linux-source-6.1"
KERNEL_ARCHIVE = Path(f"/usr/src/{KERNEL}.tar.xz")


class Store:
    """Makes each data set when it is first wanted. They take memory, so only those of one workload are kept."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.made: dict[DataSet, Path] = {}

    def folder(self, data_set: DataSet) -> Path:
        if data_set not in self.made:
            folder = self.root / data_set.__name__ / "data"
            folder.mkdir(parents=True)
            data_set(folder)
            self.made[data_set] = folder
        return self.made[data_set]

    def keep_only(self, wanted: set[DataSet]) -> None:
        for data_set in self.made.keys() - wanted:
            shutil.rmtree(self.made.pop(data_set).parent)


def random_mebibytes(count: int) -> Iterator[bytes]:
    generator = random.Random(count)
    return (generator.randbytes(MIB) for _ in range(count))


def text_mebibytes(count: int) -> Iterator[bytes]:
    with lzma.open(KERNEL_ARCHIVE) as archive:
        yield from (archive.read(MIB) for _ in range(count))


def write(folder: Path, pieces: Iterable[bytes], name: str = "file") -> None:
    with (folder / name).open("wb") as file:
        file.writelines(pieces)


def unpack(member: str, folder: Path) -> None:
    depth = len(Path(member).parts)
    options = ["--use-compress-program=xz -T0", f"--strip-components={depth}", f"--directory={folder}"]
    subprocess.run(["tar", "-x", "-f", KERNEL_ARCHIVE, *options, member], check=True)


def greeting(folder: Path) -> None:
    write(folder, [b"hello\n"])


def large_noise(folder: Path) -> None:
    write(folder, random_mebibytes(LARGE_MEBIBYTES))


def noise(folder: Path) -> None:
    write(folder, random_mebibytes(256))


def two_noises(folder: Path) -> None:
    pieces = random_mebibytes(128)
    for name in ("first", "second"):
        write(folder, islice(pieces, 64), name)


def short_noise(folder: Path) -> None:
    write(folder, random_mebibytes(64))


def small_noises(folder: Path) -> None:
    generator = random.Random(4000)
    for number in range(4000):
        (folder / str(number // 100)).mkdir(exist_ok=True)
        (folder / str(number // 100) / str(number)).write_bytes(generator.randbytes(64 * MIB // 4000))


def edited_noise(folder: Path) -> None:
    pieces = random_mebibytes(256)
    write(folder, chain(islice(pieces, 100), [b"inserted\n"], pieces))


def text(folder: Path) -> None:
    write(folder, text_mebibytes(1024))


def text_then_noise(folder: Path) -> None:
    write(folder, chain(text_mebibytes(96), random_mebibytes(32)))


def sparse_image(folder: Path) -> None:
    with (folder / "file").open("wb") as file:
        file.truncate(8192 * MIB)
        file.seek(5000 * MIB)
        file.writelines(random_mebibytes(64))


def kernel_tree(folder: Path) -> None:
    unpack(KERNEL, folder)


def changed_kernel_tree(folder: Path) -> None:
    """Of each 300 files, one is changed, one is deleted, and one gets a new neighbour."""
    kernel_tree(folder)
    targets = {path.resolve() for path in folder.rglob("*") if path.is_symlink()}
    files = sorted(path for path in folder.rglob("*") if path.is_file() and not path.is_symlink())
    for changed, deleted, copied in zip(files[::300], files[100::300], files[200::300], strict=False):
        changed.write_bytes(b"/* changed */\n" + changed.read_bytes())
        copied.with_name(f"new-{copied.name}").write_bytes(copied.read_bytes()[::-1])
        if deleted not in targets:
            deleted.unlink()


def album(folder: Path, name: str = "old") -> None:
    (folder / name).mkdir()
    pieces = random_mebibytes(1024)
    for number in range(128):
        path = folder / name / f"{number}.jpg"
        path.write_bytes(b"".join(islice(pieces, 8)))
        os.utime(path, (number, 1_700_000_000 + number))


def renamed_album(folder: Path) -> None:
    album(folder, "new")


def kernel_documentation(folder: Path) -> None:
    unpack(f"{KERNEL}/Documentation", folder)
    # Out of their tree, its links could point at nothing.
    for link in [path for path in folder.rglob("*") if path.is_symlink()]:
        link.unlink()
