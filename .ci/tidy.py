"""Runs clang-tidy over a build's sources, a folder at a time.

clang-tidy spends most of its time in the standard library's and GoogleTest's headers. So the sources of one folder
that are compiled alike are joined into one unit, which reads those headers once.
"""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LANGUAGE_FLAGS = ("-D", "-U", "-I", "-std=", "-march=")


def language_flags(command: str) -> tuple[str, ...]:
    """The flags that change what the code means. The rest, GCC's precompiled headers among them, are not for Clang."""
    words = shlex.split(command)
    system = [f"-isystem{words[i + 1]}" for i, word in enumerate(words) if word == "-isystem"]
    return (*(word for word in words if word.startswith(LANGUAGE_FLAGS)), *system)


def sources_of(unit: Path) -> list[Path]:
    """The file itself, or those that CMake joined in it."""
    if unit.parent.name != "Unity":
        return [unit]
    return [Path(name) for name in re.findall(r'#include "(.*)"', unit.read_text())]


def batches(build: Path, only: list[Path]) -> list[tuple[tuple[str, ...], list[Path]]]:
    """Flags and sources, largest first. A source that is compiled several times is checked once, as the last."""
    flags = {
        source: language_flags(entry["command"])
        for entry in json.loads((build / "compile_commands.json").read_text())
        for source in sources_of(Path(entry["file"]))
    }
    groups: dict[tuple[Path, tuple[str, ...]], list[Path]] = {}
    for source in sorted(flags):
        if not source.is_relative_to(build) and any(source.is_relative_to(path.resolve()) for path in only):
            is_program = "\nint main(" in source.read_text()
            groups.setdefault((source if is_program else source.parent, flags[source]), []).append(source)
    return sorted(((key[1], sources) for key, sources in groups.items()), key=lambda batch: -len(batch[1]))


def check(flags: tuple[str, ...], sources: list[Path]) -> bool:
    started = time.monotonic()
    with tempfile.NamedTemporaryFile("w", suffix=".cpp") as unit:
        unit.writelines(f'#include "{source}"\n' for source in sources)
        unit.flush()
        command = ["clang-tidy-19", "--quiet", f"--config-file={ROOT / '.clang-tidy'}", unit.name, "--", *flags]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
    if len(sources) > 1 and "[clang-diagnostic-error]" in result.stdout:  # Two files use one private name.
        half = len(sources) // 2
        return check(flags, sources[:half]) & check(flags, sources[half:])
    others = f" and {len(sources) - 1} more" if len(sources) > 1 else ""
    findings = result.stdout + result.stderr if result.returncode else ""
    print(
        f"{time.monotonic() - started:5.1f} s  {sources[0].relative_to(ROOT)}{others}\n{findings}", end="", flush=True
    )
    return result.returncode == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a configured build folder")
    parser.add_argument("only", type=Path, nargs="*", default=[ROOT], help="files or folders (default: all)")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    args = parser.parse_intermixed_args()
    work = batches(args.build.resolve(), args.only)
    if not work:
        sys.exit("The build has no such sources.")
    with ThreadPoolExecutor(args.jobs) as pool:
        passed = list(pool.map(lambda batch: check(*batch), work))
    sys.exit(0 if all(passed) else 1)


if __name__ == "__main__":
    main()
