"""What users' programs may rely on. A line of fixtures/interface.txt is never taken out; a new name adds one."""

import dataclasses
import inspect
import re

import pytest
from conftest import ROOT, run_python

import render_check
from render_check.cli.main import COMMANDS, main
from render_check.codes import CODES
from render_check.goldens.scenes import SCENES
from render_check.matrix.patterns import PATTERNS
from render_check.renderers.table import APIS, RENDERERS


def parameters(name, function):
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        where = "keyword" if each.kind is each.KEYWORD_ONLY else f"argument {place}"
        if each.name != "self":
            yield f"{name} {where} {each.name}" + ("" if each.default is each.empty else f"={each.default!r}")


def python_names():
    for name in render_check.__all__:
        value = getattr(render_check, name)
        yield name
        if inspect.isfunction(value) or value is render_check.FrameChecker:
            yield from parameters(name, value)
        if inspect.isclass(value):
            fields = [field.name for field in dataclasses.fields(value)] if dataclasses.is_dataclass(value) else []
            members = {*vars(value), *inspect.get_annotations(value), *fields}
            yield from (f"{name}.{member}" for member in members if member[0] != "_")
    yield from parameters("FrameChecker.check", render_check.FrameChecker.check)


def flags(capsys):
    for command in ("", *COMMANDS):
        with pytest.raises(SystemExit):
            main([*command.split(), "--help"])
        found = re.findall(r"^  (--[\w-]+)", capsys.readouterr().out, re.MULTILINE)
        yield from (" ".join(["render-check", *command.split(), flag]) for flag in found)


def test_the_public_names_and_flags_are_those_on_record(capsys):
    tables = {"code": CODES, "api": APIS, "pattern": PATTERNS, "scene": SCENES, "renderer": RENDERERS}
    now = {*python_names(), *flags(capsys), *(f"{kind} {name}" for kind, table in tables.items() for name in table)}
    assert now == set((ROOT / "tests/fixtures/interface.txt").read_text().splitlines())


def test_a_guarded_env_meets_gymnasiums_contract_and_its_stored_spec_opens():
    """Data sets keep an env's spec as JSON, and that names the wrapper's class and its arguments."""
    run_python("""
        import gymnasium, json, render_check
        from gymnasium.utils.env_checker import check_env
        from guarded import pixel_env
        check_env(render_check.guard(pixel_env()), skip_render_check=True, skip_close_check=True)
        spec = json.loads(gymnasium.spec("Hopper-v5").to_json())
        options = {"on_fault": "flag", "keys": None, "layout": None, "max_blank": None, "canary_every": 500}
        spec["additional_wrappers"] = [{
            "name": "GuardedEnv",
            "entry_point": "render_check.hook.adapters.gym_env:GuardedEnv",
            "kwargs": options | {"evidence_dir": None, "max_evidence_mb": 50},
        }]
        env = gymnasium.make(gymnasium.envs.registration.EnvSpec.from_json(json.dumps(spec)), render_mode="rgb_array")
        assert env.reset()[1]["render_fault"] is False
    """)
