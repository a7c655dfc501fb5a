"""Driving another simulator's env with and without the guard. Each program here ends in a call of `main`.

Usage: python PROGRAM [--steps N] [--cost] [FAULT ...]
It prints a line of JSON for the sound env and for each fault.
"""

import argparse
import hashlib
import json
import statistics
import time
import warnings

import numpy as np

import render_check
from render_check.envs.running import RunningEnv
from render_check.frames.arrays import on_host

ARM = """<mujoco><worldbody><body name="upper" pos="0 0 .6">
  <joint name="yaw" axis="0 0 1" damping=".5" range="-80 80"/>
  <geom type="capsule" fromto="0 0 0 .3 0 0" size=".04" rgba=".9 .3 .1 1" contype="0" conaffinity="0"/>
  <body name="hand" pos=".3 0 0"><joint name="pitch" axis="0 1 0" damping=".5" range="-10 70"/>
    <geom type="capsule" fromto="0 0 0 .25 0 0" size=".03" rgba=".2 .8 .3 1" contype="0" conaffinity="0"/>
    <camera name="wrist" pos="0 0 .12" xyaxes="0 -1 0 .4 0 1" fovy="70"/>
  </body></body></worldbody></mujoco>"""
# The places and colours of the boxes around it.
THINGS = [((np.cos(at), np.sin(at), 0.15), (at / 7, 0.9 - at / 8, at % 2 * 0.8, 1)) for at in np.arange(0, 6.2, 0.7)]


def play(env, steps, kept=None):
    running, digest = RunningEnv.around(env), hashlib.sha256()
    for step in range(steps):
        running.step(step) if step % 25 else running.reset(step)
        images = list(running.observed_images().values())
        (kept if kept is not None else []).append(images)
        for image in images:
            digest.update(on_host(image).tobytes())
    return digest.hexdigest()


def outcome(make, fault, steps):
    env, told = render_check.guard(make(fault), evidence_dir=None), {"fault": fault, "raised": None}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            told["hash"] = play(env, steps, [] if fault else None)
        except render_check.RenderFault as error:
            told["raised"] = error.findings[0].code
    told["warnings"] = [str(each.message)[:300] for each in caught if each.category is render_check.RenderWarning]
    told["statuses"] = sorted({each["status"] for each in env.render_guard.streams.values() if each["checked"]})
    env.close()
    return told


def cost(make):
    """The same env in turn through the guard and past it, once the guard's first checks are over."""
    plain = make("")
    sides = [RunningEnv.around(each) for each in (plain, render_check.guard(plain, on_fault=lambda _fault: None))]
    times = [[], []]
    for turn in range(40):
        for side, own in zip(sides, times):
            side.reset(turn)
            side.step(0)
            began = time.process_time()
            for step in range(8):
                side.step(step)
            own.append(time.process_time() - began)
    plain.close()
    base, guarded = (statistics.mean(each[10:]) for each in times)
    return {"ratio": round(guarded / base, 3), "plain ms": round(base / 8 * 1e3, 2)}


def main(make):
    parser = argparse.ArgumentParser()
    parser.add_argument("faults", nargs="*")
    parser.add_argument("--steps", type=int, default=60)
    parser.add_argument("--cost", action="store_true")
    options = parser.parse_args()
    plain = make("")
    unguarded = play(plain, 60)
    plain.close()
    print(json.dumps({"is_unchanged": outcome(make, "", 60).get("hash") == unguarded}))
    for fault in ("", *options.faults):
        print(json.dumps(outcome(make, fault, 60 if fault else options.steps)), flush=True)
    if options.cost:
        print(json.dumps(cost(make)))
