"""Writes Fashion-MNIST in each format that reel reads: all of it as IDX and npz, its 10,000 test pictures otherwise."""

import gzip
import shutil
import struct
import sys
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.cases import FASHION_MNIST
from benchmarks.peers.torch_models import read_idx


def png(picture: Any) -> bytes:
    def chunk(kind: bytes, data: bytes) -> bytes:
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = struct.pack(">IIBBBBB", picture.shape[1], picture.shape[0], 8, 0, 0, 0, 0)  # 8-bit grey
    rows = zlib.compress(np.pad(picture, [(0, 0), (1, 0)]).tobytes())  # each after its filter byte
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", rows) + chunk(b"IEND", b"")


def main() -> None:
    target = Path(sys.argv[1])
    folder = target.with_suffix(".partial")
    shutil.rmtree(folder, ignore_errors=True)

    def write(name: str, data: bytes) -> None:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)

    for path in FASHION_MNIST.glob("*.gz"):
        write(f"fashion.idx/{path.stem}", gzip.decompress(path.read_bytes()))
    (x_train, y_train), (x, y) = read_idx(FASHION_MNIST, "train"), read_idx(FASHION_MNIST, "t10k")
    np.savez(folder / "fashion.npz", x_train=x_train[:, 0], y_train=y_train, x_test=x[:, 0], y_test=y)
    header = ",".join(["label", *(f"pixel{i}" for i in range(784))])
    for name in ["fashion.csv", "fashion.csv.gz"]:
        np.savetxt(folder / name, np.column_stack([y, x.reshape(-1, 784)]), "%d", ",", header=header, comments="")
    for number, (picture, label) in enumerate(zip(x, y, strict=True)):
        write(f"fashion.pictures/{label}/{number}.png", png(picture[0]))
    folder.rename(target)


if __name__ == "__main__":
    main()
