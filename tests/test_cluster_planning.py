"""What `cluster` makes of its arguments and of the schedulers' lists of nodes. No cluster is started."""

import pytest

from render_check.cluster.ray_engine import parse_nodes
from render_check.cluster.slurm_nodes import parse_sinfo


def test_sinfo_lines_give_each_node_once_with_its_gpus():
    lines = [
        "a1|idle|debug|64|gpu:a100:4(S:0-1),gpu:a100_1g.10gb:7|up|1:00:00",
        "a1|idle|main*|64|gpu:8|up|2-00:00:00",
        "c1|mixed|main*|8|(null)|up|15:00",
        "c1|mixed|long|8|(null)|up|infinite",
    ]
    assert [(node.gpus, node.slices, node.gres) for node in parse_sinfo(lines[0], 30)] == [(4, 7, "gpu:a100:4")]
    nodes = parse_sinfo("\n".join(lines), 30)
    assert [(node.name, node.partition, node.gpus) for node in nodes] == [("a1", "main", 8), ("c1", "long", 0)]


@pytest.mark.thorough
def test_no_node_is_woken_or_waited_for_unasked(cli, tmp_path):
    """Slurm's own commands stand in, for the states that are hard to bring about."""
    states = {"asleep": "idle~", "kept": "reserved", "booting": "reboot^", "closed": "idle", "sliced": "idle"}
    gpus, partitions = {"sliced": "1g.5gb:7"}, {"closed": "down"}
    rows = [f"{n}|{its}|main*|8|gpu:{gpus.get(n, 1)}|{partitions.get(n, 'up')}|infinite" for n, its in states.items()]
    scripts = {
        "sinfo": f"echo '{chr(10).join(rows)}'",
        "srun": f'echo "$@" >> {tmp_path}/asked',
        "scancel": "",
        "scontrol": "",
    }
    for name, script in scripts.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    run = cli("cluster", "--slurm", PATH=str(tmp_path))
    told = {found["message"].split()[0]: found["code"] for found in run.report["findings"]}
    assert told == {name: "node-left-out" if name in ("asleep", "sliced") else "node-unchecked" for name in states}
    assert not (tmp_path / "asked").exists()
    cli("cluster", "--slurm", "--wake", PATH=str(tmp_path))
    assert (tmp_path / "asked").read_text().count("--nodelist=") == 1


def test_a_ray_node_that_came_back_or_was_scaled_away_is_not_missing():
    def record(host, alive, reason=0, message=""):
        names = {"NodeName": "10.0.0.1", "NodeManagerAddress": "10.0.0.1", "NodeManagerHostname": host}
        return names | {
            "NodeID": "ab" * 9,
            "Alive": alive,
            "DeathReason": reason,
            "DeathReasonMessage": message,
            "Resources": {},
        }

    records = [record("back", False), record("back", True), record("idle", False, 3), record("lost", False, 2)]
    records += [record("drained", False, 1, "Terminated by autoscaler."), record("ended", False, 1, "received SIGTERM")]
    assert [(node.name, node.alive) for node in parse_nodes(records)] == [
        ("back", True),
        ("lost", False),
        ("ended", False),
    ]


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ([], 2),
        (["--slurm", "--", "--ful"], 2),
        (["--ray", "--partition", "a"], 2),
        (["--ray", "--soak", "1800"], 2),
        (["--slurm"], 3),
    ],
)
@pytest.mark.thorough
def test_a_slip_is_refused_before_anything_is_queued(cli, arguments, code):
    run = cli("cluster", *arguments, report=False, PATH="/nowhere")
    assert run.code == code and len(run.err.splitlines()) == 1
