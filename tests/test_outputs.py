"""No output replaces an input, and no older verdict outlives a run that has none."""

import json
import os
import shlex
import shutil
from pathlib import Path

import pytest
from conftest import ROOT, read_report
from PIL import Image

from render_check.cli.main import main
from render_check.goldens.scenes import shipped_folder

REPORTS = ROOT / "tests/fixtures/reports-schema-1"
ALL_FORMS = "--json r.json --junit r.xml --html r.html"
FILES = {
    "m.xml": '<mujoco><include file="parts/arm.xml"/><asset><texture file="skin.png"/></asset></mujoco>',
    "parts/arm.xml": '<!-- an arm --><mujocoinclude><include file="hand.xml"/></mujocoinclude>',
    "parts/hand.xml": '<body name="hand"/>',
    "parts/hand.obj": "v 0 0 0\n",
    "make.py": "from settings import make",
    "settings.json": '{"width": 64}',
    "seeds.txt": "1\n2\n",
    "train": "print('trained')",
    "log.csv": "step,rss_mb\n" + "".join(f"{step},{100 + step % 3}\n" for step in range(200)),
}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("MUJOCO_GL", "GITHUB_STEP_SUMMARY"):
        monkeypatch.delenv(name, raising=False)
    for folder in ("parts", "a", "b", "nodes"):
        os.mkdir(folder)
    for name, text in FILES.items():
        Path(name).write_text(text)
    for name in ("a/x.png", "b/x.png"):
        shutil.copy(min((shipped_folder() / "images").iterdir()), name)
    Image.new("RGB", (960, 480), "white").save("skin.png")  # of a plot's size
    shutil.copy(REPORTS / "matrix.json", "nodes/one.json")
    shutil.copytree(shipped_folder(), "g")
    os.symlink("m.xml", "soft.xml")
    os.symlink("parts", "linked")
    os.link("m.xml", "hard.xml")
    os.link("nodes/one.json", "hard.json")


def call(line):
    return main(shlex.split(line))


def everything():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "line",
    [
        *(
            f"{command} --model m.xml --junit {name}"
            for command in ("", "memory", "golden record --golden new")
            for name in ("m.xml", "soft.xml", "hard.xml", "parts/../m.xml", "absent/../m.xml", "linked/hand.xml")
        ),
        "--model soft.xml --html m.xml",
        "--model=m.xml --json=./m.xml",
        "--model m.xml --junit parts/arm.xml",
        "--model m.xml --json parts/hand.obj",
        "memory --model m.xml --plot skin.png",
        "--env make.py:make --json make.py",
        "--env make.py:make --json settings.json",
        "--env make:make --json settings.json",
        "--env make.py:make --env-arg seeds=seeds.txt --html seeds.txt",
        "--golden g --json g/manifest.json",
        "golden record --golden g --json g/manifest.json",
        "golden record --golden new --json new/manifest.json",
        "--baseline nodes/one.json --html hard.json",
        "run --json train train",
        "run --json seeds.txt train",
        "run --json hard.json train --resume=nodes/one.json",
        "doctor train --junit train",
        "memory --log log.csv --json log.csv",
        "memory --log log.csv --plot log.csv",
        "memory --json train -- sh -c 'python train'",
        "compare a/x.png b/x.png --html b/x.png",
        "compare a b --json a/x.png",
        "report nodes/one.json --json hard.json",
        "merge nodes --json nodes/one.json",
        "merge nodes --html hard.json",
        "merg nodes --json nodes/one.json",
        "cluster --slurm --junit m.xml -- --model m.xml",
        "compare a b --json out --html ./out",
        "compare a b --json parts/r --html linked/r",
        "compare a b --json out --out out",
        "memory --log log.csv --html p.svg --plot p.svg",
    ],
)
def test_an_output_that_would_replace_an_input_or_another_output_is_refused(capsys, line):
    before = everything()
    assert call(line) == 2
    assert everything() == before
    (told,) = capsys.readouterr().err.splitlines()
    assert any(words in told for words in ("would replace", "file of its own", "unknown command", ".png or .svg"))


def test_the_summary_page_is_not_added_to_an_input(monkeypatch):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "log.csv")
    assert call("memory --log log.csv") == 2 and Path("log.csv").read_text() == FILES["log.csv"]


@pytest.mark.parametrize(
    "line",
    [
        f"compare a b {ALL_FORMS}",
        "compare a b --json a/r.json --html b/r.html",
        f"memory --log log.csv --plot p.png {ALL_FORMS}",
        "memory --log log.csv --plot p.svg",
        "merge nodes --json nodes/all.json --html nodes/all.html",
        "report nodes/one.json --html r.html --junit /dev/null --json /dev/null",
    ],
)
def test_a_command_may_be_repeated_over_its_own_reports(line):
    assert [call(line), call(line)] == [0, 0]


@pytest.mark.parametrize(
    ("line", "content"),
    [
        ("scan a --keep own.json", '{"train": ["demo_0"], "valid": []}'),
        ("scan a --keep own.json", '{"sound_episodes": {"picked by us": [1]}}'),
        ("compare a b --json own.json", "to come"),
        ("compare a b --json own.json", '{"exit_code": 0, "verdict": "sound"}'),
        ("compare a absent --json own.json", '{"verdict": "fault", "kind": "grasp"}'),
        ("compare a b --json own.txt", "[1, 2]"),
        ("compare a b --html own.html", "<!doctype html><html><title>Notes</title></html>"),
        ("compare a b --junit own.xml", '<?xml version="1.0"?><testsuite name="pytest"/>'),
        ("memory --log log.csv --plot own.svg", '<svg xmlns="a" viewBox="0 0 480 240" role="img" aria-label="x"/>'),
        ("merge nodes --json own.json", "{}"),
    ],
)
def test_a_file_without_our_mark_is_refused_before_any_work(capsys, line, content):
    Path(line.split()[-1]).write_text(content)
    before = everything()
    assert call(line) == 2 and everything() == before
    told = capsys.readouterr()
    assert "does not have the mark" in told.err and not told.out


@pytest.mark.parametrize("path", sorted(REPORTS.iterdir()), ids=lambda path: path.name)
def test_a_released_report_has_the_mark(path):
    shutil.copy(path, "r.json")
    assert call("compare a b --json r.json") == 0


def test_an_empty_file_is_replaced_and_a_link_is_written_through():
    Path("real.json").touch()
    os.symlink("real.json", "r.json")
    Path("r.html").touch()
    assert call(f"compare a b {ALL_FORMS}") == 0
    assert Path("r.json").is_symlink() and verdicts() == ["sound"] * 3


def verdicts():
    junit, page = Path("r.xml").read_text(), Path("r.html").read_text()
    return [
        "sound" if read_report(Path("r.json"))["verdict"] == "sound" else "other",
        "sound" if "<testsuites" in junit and "<failure" not in junit else "other",
        "sound" if "<h1>SOUND" in page else "other",
    ]


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ("{} --frames 0", 2),
        ("--no-such-flag {}", 2),
        ("{} --baseline absent.json", 2),
        ("{} --golden absent", 2),
        ("{} --model absent.xml", 2),
        ("chekc {}", 2),
        ("compare a absent {}", 2),
        ("compare a/x.png log.csv {}", 2),
        ("compare {}", 2),
        ("run {} absent.py", 2),
        ("doctor absent.py {}", 2),
        ("memory --log absent.csv {}", 2),
        ("memory --log log.csv --plot log.csv {}", 2),
        ("golden record --size 64 {}", 2),
        ("report absent.json {}", 2),
        ("merge a {}", 2),
        ("cluster {}", 2),
        ("cluster --slurm {}", 3),
        ("golden record --golden new --backend egl {}", 3),
    ],
)
@pytest.mark.thorough
def test_no_older_sound_report_outlives_a_run_without_a_verdict(monkeypatch, line, code):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "page.md")
    monkeypatch.setenv("PATH", "/nowhere")
    monkeypatch.setenv("__EGL_VENDOR_LIBRARY_FILENAMES", "/no/such/file.json")
    assert call(f"compare a b {ALL_FORMS}") == 0 and verdicts() == ["sound"] * 3
    assert call(line.format(ALL_FORMS)) == code
    assert verdicts() == ["other"] * 3
    report = read_report(Path("r.json"))
    assert (report["exit_code"], [found["code"] for found in report["findings"]]) == (code, ["incomplete"])
    headings = [line for line in Path("page.md").read_text().splitlines() if line.startswith("###")]
    assert [heading.endswith("SOUND") for heading in headings] == [True, False]
    assert call("report r.json --html again.html") == code


def test_a_path_that_cannot_be_written_leaves_no_older_verdict_in_the_others():
    assert call(f"memory --log log.csv --plot p.png {ALL_FORMS}") == 0
    assert call("memory --log log.csv --plot p.png --json /proc/r.json --junit r.xml --html r.html") == 2
    assert verdicts()[1:] == ["other"] * 2 and not Path("p.png").exists()


def test_a_report_that_another_tool_has_sorted_is_still_withdrawn():
    Path("r.json").write_text(json.dumps(read_report(REPORTS / "matrix.json"), sort_keys=True))
    assert call("compare a absent --json r.json") == 2 and read_report(Path("r.json"))["verdict"] == "bad-input"


@pytest.mark.parametrize(
    "line",
    [
        "--baseline hard.json --json hard.json --frames 0",
        "--baseline hard.json --json hard.json --golden absent",
        "report hard.json --json hard.json --oops",
        "merge nodes --json nodes/one.json --oops",
        "compare --json a/x.png b/x.png",
        "run --junit train",
        "compare a absent --json new.json",
    ],
)
def test_a_slip_costs_no_file_that_is_not_an_older_verdict_and_makes_none(line):
    before = everything()
    assert call(line) == 2 and everything() == before
