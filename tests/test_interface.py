"""What the user docs show, users' programs may rely on. Every other name is free to change."""

import ast
import dataclasses
import inspect
import re
import shlex

import pytest
from conftest import ROOT, run_python

import render_check
from render_check.cli.main import COMMANDS, main
from render_check.goldens.scenes import SCENES
from render_check.matrix.patterns import PATTERNS
from render_check.renderers.table import APIS, RENDERERS

PAGES = [ROOT / "README.md", *(page for page in sorted(ROOT.glob("docs/*.md")) if page.name != "architecture.md")]
DOCS = "\n".join(page.read_text() for page in PAGES)
PROGRAMS = [ast.parse(each) for each in re.findall(r"```python\n(.*?)```", DOCS, re.DOTALL) if ">>>" not in each]
# By the names that the examples give them.
RESULTS = {
    "result": (render_check.ScanResult, render_check.Comparison, render_check.ParityResult),
    "found": (render_check.Finding,),
    "checker": (render_check.FrameChecker,),
}


def members(kind):
    fields = [field.name for field in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []
    return {*dir(kind), *inspect.get_annotations(kind), *fields}


def test_each_name_that_the_docs_show_exists_and_takes_the_arguments_shown():
    names = set(re.findall(r"\brender_check\.([A-Za-z]\w*)", DOCS))
    assert {"guard", "scan", "protect", "compare", "FrameChecker"} <= names <= set(render_check.__all__)
    for node in (node for program in PROGRAMS for node in ast.walk(program)):
        if isinstance(node, ast.Call) and (name := ast.unparse(node.func)).startswith("render_check."):
            signature = inspect.signature(getattr(render_check, name.split(".")[1]))
            signature.bind(*node.args, **{each.arg: None for each in node.keywords})
        if isinstance(node, ast.Attribute) and (kinds := RESULTS.get(ast.unparse(node.value))):
            assert any(node.attr in members(kind) for kind in kinds), ast.unparse(node)


def test_the_guard_has_the_options_of_its_table():
    table = (ROOT / "docs/guard.md").read_text().split("## Options")[1].split("\n\n")[1]
    assert re.findall(r"^\| `(\w+)`", table, re.MULTILINE)[0] == "on_fault"
    assert set(re.findall(r"^\| `(\w+)`", table, re.MULTILINE)) == {
        *inspect.signature(render_check.guard).parameters
    } - {"env"}


def test_each_command_that_the_docs_show_has_its_flags_and_their_values(capsys):
    flags = {}
    for command in ("", *COMMANDS):
        with pytest.raises(SystemExit):
            main([*command.split(), "--help"])
        flags[command] = set(re.findall(r"--[\w-]+", capsys.readouterr().out))
    tables = {"--api": APIS, "--pattern": PATTERNS, "--scene": SCENES, "--renderer": RENDERERS}
    lines = re.findall(r"(?:^|`)render-check ([^`\n#'|]*)", DOCS, re.MULTILINE)
    assert len(lines) > 40
    for line in lines:
        words = shlex.split(line.split(" -- ")[0].rstrip("\\"))
        command = max((each for each in flags if line.startswith(each)), key=len)
        for word, value in zip(words, [*words[1:], "NAME"]):
            if word.endswith(".py") and command in ("run", "memory"):
                break  # the rest is that program's
            assert not word.startswith("--") or word.split("=")[0] in flags[command], line
            assert word not in tables or value.isupper() or {*value.split(",")} <= {*tables[word], "all"}, line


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
