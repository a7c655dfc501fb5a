"""A soak's rate of new states, against a loop that only poses and renders them. It exits 1 below 40%."""

from __future__ import annotations

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

BARE_LOOP = """
import sys, time
from render_check.goldens.scenes import DEFAULT_SIZE, scene_path
from render_check.renderers.classic import MujocoAdapter
adapter, frames = MujocoAdapter(str(scene_path(sys.argv[1])), DEFAULT_SIZE), 0
adapter.set_pose(0)
adapter.draw("rgb")
started = time.monotonic()
while time.monotonic() - started < float(sys.argv[2]):
    frames += 1
    adapter.set_pose(frames)
    adapter.draw("rgb")
print(frames / (time.monotonic() - started))
adapter.close()
"""
LEAST_SHARE = 0.4


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scene", default="workshop")
    parser.add_argument("--seconds", default="20")
    parser.add_argument("--rounds", type=int, default=3)
    parsed, shares = parser.parse_args(), []
    os.environ.setdefault("MUJOCO_GL", "egl")
    for _ in range(parsed.rounds):
        bare = float(subprocess.check_output([sys.executable, "-c", BARE_LOOP, parsed.scene, parsed.seconds]))
        with tempfile.TemporaryDirectory() as folder:
            soak = ["-m", "render_check", "soak", "--scene", parsed.scene, "--seconds", parsed.seconds]
            subprocess.run([sys.executable, *soak, "--json", "soak.json"], cwd=folder, check=True, capture_output=True)
            (result,) = json.loads(Path(folder, "soak.json").read_text())["results"]
        frames, states = (result["checks"][name] / result["seconds"] / bare for name in ("checked", "states"))
        print(
            f"a bare loop draws {bare:.0f} frames a second; the soak {frames:.0%} as many, and {states:.0%} new states"
        )
        shares.append(states)
    print(f"median {statistics.median(shares):.0%} (at least {LEAST_SHARE:.0%})")
    sys.exit(statistics.median(shares) < LEAST_SHARE)


if __name__ == "__main__":
    main()
