"""`render-check parity`."""

from __future__ import annotations

import argparse
from dataclasses import replace
from pathlib import Path

from render_check.cli import arguments as kinds
from render_check.cli.env_arguments import pair
from render_check.cli.outputs import Outputs, delivered, save_file, split_outputs
from render_check.cli.replacing import is_inside
from render_check.devices.choosing import choose_targets
from render_check.environment import describe_environment
from render_check.envs.spec import EnvSpec, parse_env, spec_forms
from render_check.findings import CannotCheck, Exit, InputError
from render_check.isolation.events import Failed
from render_check.isolation.launcher import Launcher
from render_check.isolation.watchdog import Timeouts
from render_check.likeness.comparing import ParityResult, compare_profiles, without
from render_check.likeness.playing import Played
from render_check.likeness.sides import Side, side_of
from render_check.likeness.worker import EnvPlayed
from render_check.report.parity_text import parity_headline, print_parity
from render_check.report.progress import show_progress
from render_check.report.terminal import Printer
from render_check.wording import counted

_TIMEOUT = 300.0


def _keys(text: str) -> tuple[str, str]:
    if "=" not in text:
        raise argparse.ArgumentTypeError(f"expected TRAINING_KEY=EVALUATION_KEY, got {text!r}")
    return text.partition("=")[::2]


def _parse(arguments: list[str]) -> argparse.Namespace:
    parser = kinds.Parser("parity", "Say how the pictures of an evaluation differ from those of the training data.")
    add = parser.add_argument
    add("trained_on", type=Path, metavar="TRAINED_ON", help="a dataset, or a profile that --save has written")
    add("evaluated_on", type=Path, nargs="?", metavar="EVALUATED_ON", help="the same, for the other side")
    add("--env", metavar="SPEC", help=f"in its place: {spec_forms()}")
    add("--env-arg", type=pair, action="append", default=[], metavar="KEY=VALUE", help="for the env's factory")
    add(
        "--key",
        type=_keys,
        action="append",
        default=[],
        metavar="A=B",
        help="camera A of training is B; `A=` leaves A out",
    )
    add("--save", type=Path, metavar="FILE", help="write a small profile of the training side")
    parser.add_reports()
    parsed = parser.parse_args(arguments)
    if (parsed.env and parsed.evaluated_on) or not (parsed.env or parsed.evaluated_on or parsed.save):
        raise InputError("name the evaluation by a path or by --env, or only --save a profile of the training side")
    if parsed.env_arg and not parsed.env:
        raise InputError("--env-arg needs --env")
    return parsed


def _play(spec: EnvSpec, trained: Side) -> Played:
    first = next(iter(trained.profile.cameras.values()))
    with Launcher(["render_check.likeness.worker"]) as launcher:
        target = next(iter(choose_targets(launcher, None, None, _TIMEOUT).targets), None)
        if target is None and spec.needs_gl:
            raise CannotCheck("no backend starts here; run `render-check doctor`")
        arguments = spec, (first.width, first.height), trained.states
        outcome = launcher.run(
            "render_check.likeness.worker:run", arguments, Timeouts(_TIMEOUT), target.variables if target else None
        )
    for each in outcome.of(EnvPlayed):
        return each.played
    problem, details = outcome.problem()
    raise (InputError if outcome.of(Failed) else CannotCheck)(f"{spec.text} cannot be played: {problem}", details)


def main(arguments: list[str]) -> int:
    parsed = _parse(arguments)
    spec = replace(parse_env(parsed.env), arguments=parsed.env_arg) if parsed.env else None
    for flag, path in split_outputs("parity", arguments)[0].items():
        if is_inside(path, filter(None, [parsed.trained_on, parsed.evaluated_on])):
            raise InputError(f"{flag} would write into a dataset; name a file outside it")
    outputs, environment = Outputs(parsed, "parity", arguments), describe_environment()
    outputs.reserve(environment=environment, findings=[])
    with show_progress(f"Reading {parsed.trained_on}"):
        trained, result = side_of(parsed.trained_on, ""), ParityResult()
    profile, keys = without(trained.profile, dict(parsed.key))
    if parsed.save:
        save_file(parsed.save, profile.to_bytes())
        delivered.add(parsed.save)
    if spec or parsed.evaluated_on:
        with show_progress(f"Comparing it with {spec.text if spec else parsed.evaluated_on}"):
            played = _play(spec, trained) if spec else Played(side_of(parsed.evaluated_on, "").profile, None)
            result = compare_profiles(profile, played.profile, keys, played.redrawn)
        print_parity(result, [*profile.left_out, *played.profile.left_out], Printer())
        headline = parity_headline(result)
    else:
        headline = (
            f"wrote a profile of {counted(len(profile.cameras), 'camera')} to {parsed.save}; nothing was compared"
        )
        Printer().line(headline)
    outputs.save(outputs.document(result.exit_code, environment=environment, headline=headline, **vars(result)))
    return result.exit_code if result.cameras else Exit.SOUND
