"""Time each command and each public function against the plainest program that does the unavoidable work.

Usage: python scripts/speed/table.py [--only REGEX] [--cores N] [FOLDER]

It prints a Markdown table, and exits 1 if a row misses its target. The inputs are kept in FOLDER, if one is given.
The rows of other renderers and of robosuite run only if --only names them.
"""

from __future__ import annotations

import argparse
import compileall
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Callable, Iterator, NamedTuple, Tuple

import inputs
import plain

import render_check

# The seconds that we take, and those of the plain program.
Times = Tuple[float, float]
# A row is timed again until it has taken this long, and the medians count.
_SECONDS_A_ROW, _MOST_ROUNDS = 6, 5


class Row(NamedTuple):
    what: str
    beside: str
    measure: Callable[[], Times]
    target: float | None = None
    is_usual: bool = True


def seconds_of(*arguments: object, codes: tuple[int, ...] = (0,)) -> float:
    began = time.perf_counter()
    done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode in codes, done.stdout + done.stderr
    return time.perf_counter() - began


def command(words: list[object], program: str, *arguments: object, code: int = 0) -> Times:
    """The plain program runs before and after, as the machine's speed drifts."""
    before = seconds_of("-c", program, *arguments)
    ours = seconds_of("-m", "render_check", *words, codes=(code,))
    after = [seconds_of("-c", program, *arguments) for _ in range(3 if ours > 10 * before else 0)]
    return ours, statistics.median([before, *after])


def function(setup: str, ours: str, theirs: str) -> Times:
    """Each in a process of its own, after the imports and a first call."""

    def seconds(call: str) -> float:
        timed = f"print(min(timeit.repeat({call!r}, number=1, repeat=3, globals=vars())))"
        program = f"import timeit, render_check\n{setup}\n{timed}"
        return float(subprocess.check_output([sys.executable, "-c", program], stderr=subprocess.DEVNULL))

    return seconds(ours), seconds(theirs)


def own_env(spec: str) -> Times:
    ours, start_up = command(["--env", spec, "--json", "env.json"], plain.START_ENV, spec)
    cases = len(json.loads(Path("env.json").read_bytes())["results"])
    return ours, 2 * seconds_of("-m", "render_check") + cases * start_up


def reports(count: int) -> Path:
    """Copies of a real report, each from another host."""
    if not (folder := Path(f"reports-{count}")).is_dir():
        folder.mkdir()
        if not Path("one.json").exists():
            seconds_of("-m", "render_check", "--json", "one.json")
        for node in range(count):
            (folder / f"{node}.json").write_text(Path("one.json").read_text().replace('"host": "', f'"host": "{node}'))
    return folder


def machine_rows() -> Iterator[Row]:
    one = "one frame"
    yield Row("The default check", one, partial(command, ["--json", "one.json"], plain.DRAW, 1), 20)
    yield Row("The check with `--frames 30`", "ten frames", partial(command, ["--frames", 30], plain.DRAW, 10))
    for name in ("filament", "warp", "sapien"):
        measure = partial(command, ["--renderer", name], plain.DRAW_WITH, name)
        yield Row(f"`--renderer {name}`", "its one frame", measure, 30, is_usual=False)
    for spec in ("gym:Hopper-v5", "robosuite:Lift"):
        yield Row(f"`--env {spec}`", "its allowance", partial(own_env, spec), 1, is_usual="gym" in spec)
    yield Row("`doctor`", one, partial(command, ["doctor"], plain.DRAW, 1), 8)
    yield Row("`golden record`", one, partial(command, ["golden", "record", "--golden", "goldens"], plain.DRAW, 1))
    yield Row("`list`", "importing NumPy", partial(command, ["list"], "import numpy"))
    for count in (300, 3000):
        measure = partial(command, ["soak", "--frames", count], plain.DRAW_SCENE, count)
        yield Row(f"`soak`, {count:,} frames", "drawing as many", measure, 2.5 if count > 300 else None)


def program_rows() -> Iterator[Row]:
    Path("train.py").write_text(plain.DRAW)
    for count in (500, 5000):
        for name, words in ("run", ["run"]), ("memory --", ["memory", "--interval", 0.1, "--", sys.executable]):
            code = 3 if "memory" in name and count < 1000 else 0
            measure = partial(command, [*words, "train.py", count], plain.DRAW, count, code=code)
            yield Row(f"`{name}`, {count:,} frames", "the program", measure)
    yield Row("`memory`", "one frame", partial(command, ["memory"], plain.DRAW, 1))


def file_rows() -> Iterator[Row]:
    made = partial(inputs.made, Path.cwd())

    def on(make: Callable[[], Path], words: Callable[[Path], list[object]], program: str, code: int = 0) -> Times:
        return command(words(folder := make()), program, folder, code=code)

    def scan(folder: Path) -> list[object]:
        return ["scan", folder, "--jobs", 1, "--rerender", 0]

    for episodes in (10, 100):
        target = 1.5 if episodes > 10 else None
        for name, compression in ("gzip", "gzip"), ("no compression", None):
            make = partial(made, inputs.write_hdf5, episodes, compression)
            what = f"`scan`, {episodes * inputs.FRAMES:,} frames of HDF5 with {name}"
            yield Row(what, "reading them", partial(on, make, scan, plain.READ_HDF5), target)
        measure = partial(on, make, lambda folder: ["parity", folder, folder], plain.READ_FIRST_FRAMES)
        yield Row(f"`parity`, {episodes} episodes", "reading first frames", measure)
        make = partial(made, inputs.write_av1, episodes // 5 if episodes > 10 else 1)
        what = f"`scan`, {(episodes // 5 if episodes > 10 else 1) * inputs.FRAMES:,} frames of AV1"
        yield Row(what, "decoding them", partial(on, make, scan, plain.READ_VIDEOS), target)
    for count in (1, 50):
        make = partial(made, inputs.write_pairs, count)
        measure = partial(on, make, lambda at: ["compare", at / "reference", at / "observed"], plain.SSIM)
        yield Row(f"`compare`, {count} of 640x480", "scikit-image's SSIM", measure)
    for count in (10_000, 1_000_000):
        make = partial(made, inputs.write_log, count)
        measure = partial(on, make, lambda at: ["memory", "--log", at / "log.csv"], plain.READ_CSV, 1)
        yield Row(f"`memory --log`, {count:,} rows", "the csv module", measure)
    for count in (10, 1000):
        measure = partial(on, partial(reports, count), lambda at: ["merge", at, "--html", "all.html"], plain.READ_JSON)
        yield Row(f"`merge`, {count:,} reports", "the json module", measure)
    measure = partial(
        on, partial(reports, 1), lambda at: ["report", at / "0.json", "--html", "0.html"], plain.READ_JSON
    )
    yield Row("`report`", "the json module", measure)


def function_rows() -> Iterator[Row]:
    yield Row(
        "`import render_check`",
        "importing NumPy",
        lambda: (seconds_of("-c", "import render_check"), seconds_of("-c", "import numpy")),
        1.5,
    )
    for height, width, target in (84, 84, 3), (480, 640, 1):
        setup = f"import inputs; frames = [each for _, each in zip(range(40), inputs.rendered({height}, {width}))]"
        setup += "\nchecker = render_check.FrameChecker()"
        checked = "[checker.check(each) for each in frames * 5]"
        rule = "[(each == 0).mean() > 0.5 or (each == 255).mean() > 0.5 for each in frames * 5]"
        yield Row(
            f"`FrameChecker`, 200 frames of {width}x{height}",
            "the half-black rule",
            partial(function, setup, checked, rule),
            target,
        )
        setup += "\nfrom skimage.metrics import structural_similarity\na, b = frames[0], frames[0] | 1"
        measure = partial(function, setup, "render_check.compare(a, b)", "structural_similarity(a, b, channel_axis=2)")
        yield Row(f"`compare()`, {width}x{height}", "scikit-image's SSIM", measure)
    for count in (100, 1000):
        for name, call in ("protect", "protect(); draw(renderer)"), ("guard", "draw(render_check.guard(renderer))"):
            setup = f"{plain.RENDERER}count, protect = {count}, render_check.protect"
            measure = partial(function, setup, call, "draw(renderer)")
            yield Row(f"`{name}()`, {count:,} frames of a bare scene", "drawing them", measure)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--only", default="")
    parser.add_argument("--cores", type=int, default=2)
    options, missed = parser.parse_args(), False
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.cores])
    os.environ.setdefault("MUJOCO_GL", "egl")
    os.environ["PYTHONPATH"] = os.pathsep.join(
        filter(None, [str(Path(__file__).resolve().parent), os.environ.get("PYTHONPATH")])
    )
    # As pip does when it installs a package, and has done for the plain programs' libraries.
    compileall.compile_dir(Path(render_check.__file__).parent, quiet=1)
    print("| What | Takes | Beside | Ratio | Target |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as temporary:
        (folder := options.folder or Path(temporary)).mkdir(exist_ok=True)
        os.chdir(folder)
        seconds_of("-c", plain.DRAW, 1)  # fills the caches of files and shaders
        for row in (*machine_rows(), *program_rows(), *file_rows(), *function_rows()):
            if re.search(options.only, row.what) and (row.is_usual or options.only):
                rounds: list[Times] = []
                began = time.monotonic()
                while not rounds or (time.monotonic() - began < _SECONDS_A_ROW and len(rounds) < _MOST_ROUNDS):
                    rounds.append(row.measure())
                ours, ratio = statistics.median(a for a, _ in rounds), statistics.median(a / b for a, b in rounds)
                missed |= ratio > (row.target or ratio)
                print(f"| {row.what} | {ours:.3g} s | {row.beside} | {ratio:.3g} | {row.target or ''} |", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
