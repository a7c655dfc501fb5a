"""`scan` as a command: damaged input, its outputs, and a scan that is stopped or shared out."""

import json
import os
import pickle
import signal
import subprocess
import sys

import datasets
import numpy as np
import pytest
from conftest import ROOT, clean_environment, read_report, require, run_python, stack_python, wait_until

from render_check import InputError, scan
from render_check.cli.main import main

pytestmark = pytest.mark.xdist_group("scan-command")
POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n"


def cut_short(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


@pytest.mark.parametrize(
    ("writer", "file", "damage", "words"),
    [
        (datasets.aloha, "episode_1.hdf5", cut_short, "truncated"),
        (datasets.aloha, "episode_1.hdf5", lambda path: path.write_text(POINTER), "git lfs pull"),
        (datasets.lerobot_v2, "observation.images.wrist/000001.mp4", os.remove, "000001.mp4 is missing"),
        (datasets.lerobot_v2, "observation.images.wrist/000001.mp4", cut_short, "Invalid"),
        (datasets.lerobot_v2, "data/000001.parquet", cut_short, "Parquet"),
        (datasets.npz, "run_1.npz", cut_short, "zip"),
        (datasets.npz, "run_1.npz", lambda path: path.write_bytes(b""), "is empty"),
        (datasets.rlds, "arm-train.tfrecord-00000-of-00002", lambda path: os.truncate(path, 99), "cut short"),
    ],
)
@pytest.mark.thorough
def test_a_damaged_file_is_named_and_the_rest_is_scanned(episodes_of, tmp_path, writer, file, damage, words):
    path = writer(tmp_path, episodes_of())[0]
    damage(path / file)
    (found,) = (result := scan(path)).findings
    assert (found.code, result.exit_code, result.ok) == ("not-read", 3, False) and words in found.message
    assert len(result.sound_episodes) == len(result.datasets[0].episodes) - 1 >= 4


def test_a_list_of_sound_episodes_replaces_an_earlier_one(episodes_of, tmp_path):
    path, keep = datasets.npz(tmp_path, episodes_of())[0], tmp_path.parent / f"{tmp_path.name}.json"
    assert [main(["scan", str(path), "--keep", str(keep)]) for _ in range(2)] == [0, 0]


@pytest.mark.parametrize(
    ("writer", "module", "error"),
    [
        (datasets.lerobot_v3, "pyarrow", "ImportError"),
        (datasets.lerobot_v2, "av", "OSError"),
        (datasets.aloha, "h5py", "ValueError"),
    ],
)
@pytest.mark.thorough
def test_a_library_that_does_not_import_is_not_blamed_on_the_data(episodes_of, tmp_path, cli, writer, module, error):
    (tmp_path / "set").mkdir()
    (tmp_path / f"{module}.py").write_text(f"raise {error}('built for another NumPy')")
    run = cli("scan", writer(tmp_path / "set", episodes_of())[0], PYTHONPATH=tmp_path)
    assert run.code == 3 and run.report["findings"]
    for found in run.report["findings"]:
        assert found["message"] == f"reading it needs {module}, which does not import: built for another NumPy"
        assert "pip install" in found["fix"] and "etch" not in found["fix"]


@pytest.mark.thorough
@pytest.mark.parametrize("writer", [datasets.lerobot_v3, datasets.minari_arrow, datasets.zarr_buffer])
def test_the_scan_extra_reads_beside_robosuite(episodes_of, tmp_path, cli, writer):
    (tmp_path / "set").mkdir()
    assert cli("scan", writer(tmp_path / "set", episodes_of())[0], python=stack_python("robosuite")).code == 0


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_nothing_is_unpickled(episodes_of, tmp_path):
    np.savez(tmp_path / "trap.npz", image=np.array([Trap(tmp_path / "sprung")]))
    buffer = datasets.zarr_buffer(tmp_path, episodes_of())[0]
    described = json.loads((buffer / "data/state/.zarray").read_text())
    (buffer / "data/state/.zarray").write_text(json.dumps({**described, "compressor": {"id": "pickle"}}))
    (buffer / "data/state/0.0").write_bytes(pickle.dumps(Trap(tmp_path / "sprung")))
    findings = scan(tmp_path).findings
    assert len(findings) == 7 and all("pickle" in each.message for each in findings)
    assert not (tmp_path / "sprung").exists()


@pytest.mark.thorough
def test_what_is_no_dataset_or_is_past_a_limit_or_lacks_its_library_is_refused(cli, tmp_path, episodes_of):
    import h5py

    with pytest.raises(InputError, match="holds no dataset"):
        scan(tmp_path)
    assert cli("scan", "absent").code == cli("scan", ".", "--shard", "2/2").code == 2
    with h5py.File(tmp_path / "huge.hdf5", "w") as file:
        file.create_dataset("data/demo_0/obs/image", (2_000_000, 64, 64, 3), np.uint8, chunks=(1, 64, 64, 3))
    run = cli("scan", "huge.hdf5")
    assert run.code == 2 and "past the limit of 1,000,000" in run.out
    hidden = "import sys, render_check\nsys.modules['h5py'] = None\n"
    assert '".[scan]"' in run_python(f"{hidden}print(render_check.scan({str(tmp_path)!r}).findings[0].fix)").stdout


@pytest.fixture
def spoiled(episodes_of, tmp_path):
    """Episode 3 can be judged only beside the others, and episode 4 only beside episode 3."""
    episodes = episodes_of()
    episodes[1]["wrist"][5:8], episodes[3]["front"] = 0, episodes[3]["front"][:, ::-1]
    episodes[4]["wrist"][0] = episodes[3]["wrist"][-1]
    (tmp_path / "<b>demos").mkdir()
    return datasets.aloha(tmp_path / "<b>demos", episodes)[0].name


@pytest.mark.thorough
def test_the_reports_show_the_findings_and_keep_lists_the_rest(cli, spoiled, tmp_path):
    before = {path: path.read_bytes() for path in (tmp_path / spoiled).iterdir()}
    run = cli("scan", spoiled, "--html", "page.html", "--keep", "keep.json", "--junit", "cases.xml")
    assert run.code == 1 and "error [black] episode_1, wrist, frames 5-7" in run.out and len(run.out.splitlines()) < 12
    assert "Checked: each frame's pixels; frozen pictures; each episode beside the others." in run.report["headline"]
    kept = json.loads((tmp_path / "keep.json").read_text())["sound_episodes"]
    assert kept == {spoiled: ["episode_0", "episode_2", "episode_5"]}
    page = (tmp_path / "page.html").read_text()
    assert (page.count('class="timeline"'), page.count("data:image/png")) == (2, 6) and spoiled not in page
    assert page.count("data:image/jpeg") == 12 and "episode_1 black" in page
    for flag in ("--html", "--keep"):
        assert "would write into the dataset" in cli("scan", spoiled, flag, f"{spoiled}/report").err
    assert cli("scan", spoiled, "--keep", f"{spoiled}/episode_0.hdf5").code == 2
    assert {path: path.read_bytes() for path in (tmp_path / spoiled).iterdir()} == before
    assert cli("scan", "absent", "--keep", "keep.json").code == 2 and not (tmp_path / "keep.json").exists()


@pytest.mark.thorough
def test_merged_shards_give_the_findings_of_a_plain_scan(cli, spoiled, tmp_path):
    plain = cli("scan", spoiled).report
    for index in range(3):
        cli("scan", spoiled, "--shard", f"{index}/3", "--json", f"shards/{index}.json", report=False)
    merged = cli("merge", "shards", "--keep", "keep.json")
    assert merged.code == 1 and len(plain["findings"]) == 3 and (tmp_path / "keep.json").exists()
    assert all(merged.report[key] == plain[key] for key in ("findings", "datasets", "evidence", "kind"))
    run = cli("merge", "shards/2.json")
    assert run.code == 3 and "shard 0, 1 of 3" in run.out
    cli("scan", spoiled, "--shard", "0/2", "--json", "shards/other.json", report=False)
    assert "another scan" in cli("merge", "shards").err


@pytest.mark.thorough
@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_scan_resumes_and_gives_the_findings_of_a_plain_one(cli, spoiled, tmp_path, stop):
    for number in range(6, 240):
        os.link(tmp_path / spoiled / f"episode_{number % 6}.hdf5", tmp_path / spoiled / f"episode_{number}.hdf5")
    cache = {"XDG_CACHE_HOME": str(tmp_path / "cache")}
    command = [sys.executable, "-m", "render_check", "scan", spoiled, "--jobs", "1", "--json", "report.json"]
    with subprocess.Popen(command, cwd=tmp_path, env=clean_environment(**cache)) as running:
        wait_until(lambda: any(each.stat().st_size > 200_000 for each in tmp_path.glob("cache/*/*.db")))
        running.send_signal(stop)
    assert not read_report(tmp_path / "report.json")["complete"]
    resumed = cli("scan", spoiled, **cache)
    assert "were taken over" in resumed.err and not list(tmp_path.glob("cache/*/*"))
    plain = cli("scan", spoiled, **cache)
    assert "taken over" not in plain.err and plain.codes().count("black") == 40
    assert resumed.report["findings"] == plain.report["findings"]


def test_a_reader_that_crashes_loses_one_episode(cli, spoiled, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import os, sys\n"
        "def crash(event, arguments):\n"
        "    if event == 'open' and str(arguments[0]).endswith('episode_2.hdf5') and os.getsid(0) == os.getpid():\n"
        "        os.kill(os.getpid(), 11)\n"
        "sys.addaudithook(crash)\n"
    )
    run = cli("scan", spoiled, "--jobs", 1, PYTHONPATH=tmp_path)
    (lost,) = (each for each in run.report["findings"] if each["code"] == "not-read")
    assert (run.code, lost["episode"], len(run.codes())) == (1, "episode_2", 4) and "SIGSEGV" in lost["message"]


@pytest.mark.thorough
def test_a_two_node_ray_cluster_gives_the_findings_of_a_plain_scan(cli, spoiled, tmp_path):
    require("ray")
    run_python(
        f"""
        import os, subprocess, sys
        from ray.cluster_utils import Cluster
        node = dict(num_cpus=1, node_ip_address="127.0.0.1", object_store_memory=80_000_000)
        cluster = Cluster(initialize_head=True, head_node_args=dict(node, include_dashboard=False))
        cluster.add_node(**node)
        cluster.wait_for_nodes()
        command = [sys.executable, "-m", "render_check", "scan", {spoiled!r}, "--ray", "--json", "ray.json"]
        done = subprocess.run(command, cwd={str(tmp_path)!r}, env=dict(os.environ, RAY_ADDRESS=cluster.address))
        cluster.shutdown()
        assert done.returncode == 1
        """
    )
    assert read_report(tmp_path / "ray.json")["findings"] == cli("scan", spoiled).report["findings"] != []


def test_damaged_metadata_is_named(episodes_of, tmp_path):
    datasets.lerobot_v2(tmp_path, episodes_of()[:2], "image")
    (tmp_path / "meta/episodes.jsonl").write_text('{"episode_index": 0}\n{"episode_ind')
    (found,) = (result := scan(tmp_path)).findings
    assert "meta is not as LeRobot writes it" in found.message and result.sound_episodes == [0] and not result.ok


def test_the_shards_of_a_released_scan_merge_to_the_findings_that_they_gave(cli):
    stored = ROOT / "tests/fixtures/scan-schema-1"
    run, released = cli("merge", stored / "shards", "--html", "page.html"), read_report(stored / "merged.json")

    def places(report):
        keys = "code", "severity", "episode", "key", "first", "last"
        return [[found[key] for key in keys] for found in report["findings"]]

    assert run.code == 1 and len(places(released)) == 5 and places(run.report) == places(released)
    assert all(
        ours[key] == theirs[key]
        for ours, theirs in zip(run.report["datasets"], released["datasets"], strict=True)
        for key in theirs.keys() - {"not_checked"}
    )
