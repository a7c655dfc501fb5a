"""The arguments that name the user's own env or model."""

from __future__ import annotations

import argparse
from dataclasses import replace

from render_check.cli.arguments import Parser, whole_number
from render_check.envs.spec import EnvSpec, parse_env, parse_model, spec_forms
from render_check.findings import InputError


def pair(text: str) -> str:
    if not text.partition("=")[0].isidentifier() or "=" not in text:
        raise argparse.ArgumentTypeError(f"expected KEY=VALUE, got {text!r}")
    return text


def add_env_arguments(parser: Parser, *, with_other: bool = False) -> None:
    group = parser.add_argument_group("your own environment or model")
    which = group.add_mutually_exclusive_group()
    which.add_argument("--env", metavar="SPEC", help=spec_forms())
    which.add_argument("--model", metavar="FILE", help="an MJCF, URDF or MJB file")
    group.add_argument("--env-arg", type=pair, action="append", default=[], metavar="KEY=VALUE", help="for the factory")
    group.add_argument("--camera", action="append", default=[], metavar="NAME", help="only these (default: every one)")
    group.add_argument("--seed", type=whole_number(10**7, 0), metavar="N", help="default: 0")
    if with_other:
        group.add_argument("--other", metavar="SPEC", help="the second env of the patterns that use two")
        group.add_argument("--other-arg", type=pair, action="append", default=[], metavar="KEY=VALUE", help="for that")


def parse_other(parsed: argparse.Namespace) -> EnvSpec | None:
    if parsed.other is None and parsed.other_arg:
        raise InputError("--other-arg needs --other")
    if parsed.other is not None and parsed.env is None:
        raise InputError("--other names a second env, so it needs --env")
    if parsed.other is None:
        return None
    return replace(parse_env(parsed.other, "--other"), arguments=parsed.other_arg, seed=parsed.seed or 0)


def parse_env_arguments(parsed: argparse.Namespace) -> EnvSpec | None:
    if parsed.env is None and parsed.model is None:
        if parsed.env_arg or parsed.camera or parsed.seed is not None:
            raise InputError("--env-arg, --camera and --seed need --env or --model")
        return None
    if parsed.scene or getattr(parsed, "api", None):
        raise InputError("--scene and --api are for the reference scenes, and cannot go with --env or --model")
    if parsed.model is not None and parsed.env_arg:
        raise InputError("--env-arg goes with --env, not --model")
    return with_arguments(parse_model(parsed.model) if parsed.env is None else parse_env(parsed.env), parsed)


def with_arguments(env: EnvSpec, parsed: argparse.Namespace) -> EnvSpec:
    cameras = [name.strip() for names in parsed.camera for name in names.split(",")]
    return replace(env, arguments=parsed.env_arg, cameras=cameras, seed=parsed.seed or 0)
