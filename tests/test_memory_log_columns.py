"""Logs in which it is easy to take the wrong column, unit or order. Each is written with a leak and without."""

# ruff: noqa: E501 - a log is easier to read on one line
import datetime
import json
import os
import subprocess

import pytest
from test_memory_logs import judge

from render_check.findings import Exit, InputError

FREE = "               total        used        free      shared  buff/cache   available\n"
TOP = """top - {:%T} up 5 min,  0 user,  load average: 0.66, 0.67, 0.30
Tasks:  84 total,   1 running,  83 sleeping,   0 stopped,   0 zombie
MiB Mem :  24102.7 total,  23323.6 free,    345.0 used,    711.5 buff/cache

  PID USER      PR  NI    VIRT    RES    SHR S  %CPU  %MEM     TIME+ COMMAND
    1 root      20   0   61748  13788   9068 S   0.0   0.1   0:01.05 init
"""
DOCKER = "\x1b[2J\x1b[HCONTAINER ID   NAME   CPU %   MEM USAGE / LIMIT   MEM %   NET I/O   PIDS\n"
ROWS, MIB = 300, 2**20


def at(n):
    return datetime.datetime(2025, 6, 20, 23, 40) + datetime.timedelta(seconds=10 * n)


def left(n):
    return datetime.timedelta(seconds=20 * (ROWS - n))


def log(header, row, order=1):
    """`row` gets its number and the MiB in use, which grow by 20 a row in a leak."""
    return lambda leak: header + "".join([row(n, 3000 + 20 * n * leak + n % 2) + "\n" for n in range(ROWS)][::order])


def tqdm(n, v):
    times = [str(time).replace("0:", "", time < datetime.timedelta(hours=1)) for time in (at(n) - at(0), left(n))]
    return f"\r{n // 3}%|##  | {n}/300 [{times[0]}<{times[1]},  10.0s/it, rss={v}MiB]"


# name: the log, and how much of the time's unit one row is.
READ = {
    "a second pid late": (
        log("time,pid,rss_mib\n", lambda n, v: f"{at(n)},7,{v}" + f"\n{at(n)},8,90" * (n > 220)),
        10,
    ),
    "many pids": (
        log("t,pid,mib\n", lambda n, v: "\n".join(f"{n},{p},{v if p == 7 else 90}" for p in range(120)) * (n < 20)),
        1,
    ),
    "an unusual name for the process": (
        log("time,role,rss_mib\n", lambda n, v: f"{at(n)},learner,{v}" + f"\n{at(n)},eval,90" * (n > 220)),
        10,
    ),
    "an id that is no process": (log("t,episode_id,mib\n", lambda n, v: f"{n},{n // 5},{v}"), 1),
    "a late key": (log("", lambda n, v: json.dumps({"step": n, "gpu_mib": 9, **({"rss_mib": v} if n > 220 else {})})), 1),
    "late messages": (log("compiling\n" * 400, lambda n, v: f"step={n} rss={v}MiB"), 1),
    "late figures": (log("step,gpu_mib,rss_mib\n", lambda n, v: f"{n},900,{v if n > 220 else 'N/A'}"), 1),
    "a late column": (log("step,gpu_mib,rss_mib\n", lambda n, v: f"{n},900" + f",{v}" * (n > 220)), 1),
    "a long preamble": (log("loaded shard 3\n" * 210 + "step,rss_mib\n", lambda n, v: f"{n},{v}"), 1),
    "ranks": (log("", lambda n, v: f"[rank 0] step={n} mem={v}MiB" + f"\n[rank 1] step={n} mem=9MiB" * (n > 220)), 1),
    "an eta": (log("eta,step,rss_mib\n", lambda n, v: f"{left(n)},{n},{v}"), 1),
    "a countdown by another name": (log("togo,step,rss_mib\n", lambda n, v: f"{left(n)},{n},{v}"), 1),
    "an eta in a message": (log("", lambda n, v: f"ETA {left(n)} iter: {n} mem: {v} MiB"), 1),
    "tqdm": (log("", tqdm), 1),
    "sb3": (log("time/fps,time/time_elapsed,rss_mib\n", lambda n, v: f"{900 - n},{10 * n},{v}"), 10),
    "a step that starts again": (log("step,total_steps,rss_mib\n", lambda n, v: f"{n % 100},{n},{v}"), 1),
    "newest first": (log("togo,when,rss_mib\n", lambda n, v: f"{left(n)},{at(n)},{v}", order=-1), 10),
    "pandas to_string": (log("     step  rss_mib\n", lambda n, v: f"{n:<3}{100 * n:6}{v:9}"), 100),
    "pandas to_csv": (log(",step,rss_mib\n", lambda n, v: f"{n},{100 * n},{v}"), 100),
    "free -m": (log("", lambda n, v: f"{FREE}Mem: 64000 {v} {50000 - v - 30 * n} 9 {30 * n} {60000 - v}\nSwap: 0 0 0\n"), 1),
    "date; free": (log("", lambda n, v: f"{at(n):%c}\n{FREE}Mem: 65536000 {v * 1024} 7 9 5 8\nSwap: 0 0 0"), 10),
    "free -h": (log("", lambda n, v: f"{FREE}Mem: 62Gi {v / 1024:.1f}Gi 9Gi 13Mi 1Gi 9Gi\nSwap: 0B 0B 0B"), 1),
    "ps": (log("", lambda n, v: f"  PID CMD  TIME   VSZ   RSS\n 1 init 0:01 9 900\n 7 python a.py 0:{n % 60:02} {n}000000 {v * 1024}"), 2),
    "top": (log("", lambda n, v: TOP.format(at(n)) + f"   77 me 20 0 20.1g {v / 1024:.1f}g 9 R 99.0 5.0 1:00.00 python"), 10),
    "docker stats": (
        log("", lambda n, v: f"{DOCKER}ab12   job   9.0%   {v}MiB / 62GiB   5%   {n}GB / 2kB   4\ncd34   db   1.0%   9MiB / 62GiB   1%   1kB / 2kB   4"),
        2,
    ),
    "a total in use": (log("t,total_mem_mib,main_mem_mib\n", lambda n, v: f"{n},{v},900"), 1),
    "a run called free": (log("Step,model-free - mem_mib,limit-2 - gpu_mib\n", lambda n, v: f"{n},{v},900"), 1),
    "rss after a free": (log("t,rss_after_free_mib\n", lambda n, v: f"{n},{v}"), 1),
    "the gpu's free beside ram": (log("t,gpu_free_mib,rss_mib\n", lambda n, v: f"{n},{20000 - v},900"), 1),
    "a net": (log("t,policy_net_mib,rss_mib\n", lambda n, v: f"{n},{v},900"), 1),
    "a total beside its size": (log("t,mem_total_mib,total_used_mib\n", lambda n, v: f"{n},64000,{v}"), 1),
    "pandas, a blank in a name": (log("     step  gpu mib\n", lambda n, v: f"{n:<3}{100 * n:6}{v:9}"), 100),
    "pandas, a named index": (log("      rss_mib\nstep\n", lambda n, v: f"{n:<4}{v:9}"), 1),
    "a share of the gpu": (log("", lambda n, v: f"step={n} gpu={n * 7 % 90}% mem={v}MiB"), 1),
    "nvidia-smi, no header": (
        log("", lambda n, v: f"{at(n):%Y/%m/%d %T}.120, 7, {v} MiB" + f"\n{at(n):%Y/%m/%d %T}.121, 8, 90 MiB" * (n > 220)),
        10,
    ),
    "excel": (log("\ufeffstep;eta;rss (MiB);;\r\n", lambda n, v: f"{n};{left(n)};{v},5;;\r"), 1),
    "sb3, steps only": (log("time/fps,time/total_timesteps,rss_mib\n", lambda n, v: f"{900 - n},{64 * n},{v}"), 64),
    "a row of sums": (lambda leak: log("run,step,rss_mib\n", lambda n, v: f"a,{n},{v}")(leak) + "Total,44850,1797150\n", 1),
    "an eta as a date": (log("done_at,step,rss_mib\n", lambda n, v: f"{at(900 - n)},{n},{v}"), 1),
    "ray": (log("date,timestamp,rss_mib\n", lambda n, v: f"{at(n):%F_%H-%M-%S},{at(n).timestamp()},{v}"), 10),
    "a driver's version": (log("driver_version, timestamp, memory.used [MiB]\n", lambda n, v: f"535.10.05, {at(n)}, {v}"), 10),
    "the gpu's load": (log("t,gpu,mem_mib\n", lambda n, v: f"{n},{n * 7 % 90},{v}"), 1),
    "a sentence": (log("", lambda n, v: f"{at(n)},123 - INFO - Memory usage: {v:.2f} MiB"), 10),
    "traffic": (log("t,net_sent_mib,rss_mib\n", lambda n, v: f"{n},{50 * n},{v}"), 1),
    "psrecord": (log("elapsed_time,cpu,mem_real,mem_virtual\n", lambda n, v: f"{n},0.0,{v},{9000 + 50 * n}"), 1),
}  # fmt: skip
# name: the log, the flag that its refusal names, and the options that settle it.
ASKED = {
    "no unit": (log("time,memory\n", lambda n, v: f"{at(n)},{v}"), "--unit", {"unit": "MiB"}),
    "tensorboard": (log("Wall time,Step,Value\n", lambda n, v: f"{1.7e9 + n},{n},{v}"), "--unit", {"unit": "MiB"}),
    "free | grep": (log("", lambda n, v: f"Mem: 64000 {v} {50000 - v} 6 7 9"), "--column", {"columns": ("3",), "unit": "MiB"}),
    "no header": (log("", lambda n, v: f"{at(n)}, {v}"), "--unit", {"unit": "MiB"}),
    "a unit for one column": (log("t,rss_kib,gpu_mem\n", lambda n, v: f"{n},{n},{v / 1024:.4f}"), "--unit", {"unit": "GiB"}),
    "free, in KiB or MiB": (log("", lambda n, v: f"{FREE}Mem: 2000000 {v} 7 9 5 8"), "--unit", {"unit": "MiB"}),
    "a countdown": (log("time,rss_mib\n", lambda n, v: f"{left(n)},{v}"), "--time-column", {"time_column": "none"}),
    "newest first": (log("time,rss_mib\n", lambda n, v: f"{n},{v}", -1), "--time-column", {"time_column": "time"}),
    "a restart": (log("step,rss_mib\n", lambda n, v: f"{n % 150},{v}"), "--time-column", {"time_column": "none"}),
    "in use": (log("t,model_free_mem_mib\n", lambda n, v: f"{n},{v}"), "--column", {"columns": ("2",)}),
    "free": (log("t,rig_free_mib\n", lambda n, v: f"{n},{20000 - v}"), "--free-column", {"free_columns": ("2",)}),
    "a short header": (
        log("step\trss_mib\n", lambda n, v: f"{n}\t{100 * n}\t{v}"),
        "--column",
        {"columns": ("3",), "unit": "MiB"},
    ),
}  # fmt: skip


def leak_rate(folder, spelling, **options):
    assert judge(folder, spelling(False), **options).exit_code == Exit.SOUND
    report = judge(folder, spelling(True), **options)
    (leak,) = (series for series in report.series if series.trend.verdict == "leak")
    assert report.exit_code == Exit.FAULT and "leak" in [found.code for found in report.findings]
    return leak.trend.rate


@pytest.mark.parametrize("name", READ)
def test_the_verdict_and_the_rate_are_right(tmp_path, name):
    spelling, each_row = READ[name]
    assert leak_rate(tmp_path, spelling) == pytest.approx(20 * MIB / each_row, rel=0.03)


@pytest.mark.parametrize("name", ASKED)
def test_what_is_unclear_is_refused_with_the_option_that_settles_it(tmp_path, name):
    spelling, flag, options = ASKED[name]
    with pytest.raises(InputError, match=flag):
        judge(tmp_path, spelling(True))
    assert leak_rate(tmp_path, spelling, **options) > 0


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (log("time,mib\n", lambda n, v: f"{at(n)},{v}" + f"\n{at(n)},90" * (n > 220))(True), "index or pid"),
        (log("t,a_mib,b_mib\n", lambda n, v: "t,b_mib,a_mib" if n == 250 else f"{n},{v},9")(True), "columns change"),
        (log("t,mib\n", lambda n, v: f"{n},{v - 7000 if v > 7999 else 900:,}")(True), "quote them"),
        ("a_mib," * 6000 + "t\n" + "1," * 6000 + "1\n", "limit of 5,000 columns"),
    ],
    ids=["a late process with no pid", "another header", "a bare thousands mark late", "too wide"],
)
def test_what_no_option_settles_is_refused(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        judge(tmp_path, content)


@pytest.mark.parametrize("flag", ["-b", "-m"])
def test_real_free_output_is_read_in_its_unit(tmp_path, flag):
    text = subprocess.check_output(["free", flag], text=True, env={"LC_ALL": "C", "PATH": os.environ["PATH"]})
    total, used = (int(cell) * (MIB if flag == "-m" else 1) for cell in text.splitlines()[1].split()[1:3])
    # On a large machine, MiB could be KiB.
    report = judge(tmp_path, text * 20, unit="MiB" if flag == "-m" and total >= 2**38 else None)
    assert report.exit_code == Exit.SOUND and [(each.of, each.y[0]) for each in report.series] == [("used", used)]


def test_rows_that_cannot_be_read_are_counted_in_a_warning(tmp_path):
    text = log("time,rss_mib\n", lambda n, v: f"{'soon' if n == 9 else at(n)},{'[N/A]' if n in (3, 4) else v}")(False)
    (found,) = judge(tmp_path, text).findings
    assert found.code == "not-measured" and found.message.startswith("left out 3 rows")


def test_a_leak_in_the_last_of_many_columns_is_named(tmp_path):
    header = "step," + ",".join(f"w{n}_mib" for n in range(300)) + "\n"
    report = judge(tmp_path, header + "".join(f"{n}," + "90," * 299 + f"{900 + 20 * n}\n" for n in range(20)))
    assert len(report.series) == 300 and [found.message.split(":")[0] for found in report.findings] == ["w299_mib"]


def test_real_ps_output_is_read_in_its_unit(tmp_path):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as idle:
        text = subprocess.check_output(["ps", "u", "-p", str(idle.pid)], text=True)
    report = judge(tmp_path, text * 20)
    assert report.exit_code == Exit.SOUND and report.series[0].y[0] == 1024 * int(text.splitlines()[1].split()[5])


@pytest.mark.thorough
def test_the_command_says_which_columns_it_took(cli, tmp_path):
    (tmp_path / "log.csv").write_text(READ["a second pid late"][0](True))
    run = cli("memory", "--log", "log.csv")
    memory = [{"name": "rss_mib", "unit": "MiB", "free": False}]
    assert run.report["log_columns"] == {"time": ["time"], "memory": memory, "groups": ["pid"], "not_judged": []}
    assert run.out.splitlines()[:3] == ["Time: time", "Memory: rss_mib in MiB", "Grouped by: pid"]
    (tmp_path / "wide.csv").write_text(READ["a total beside its size"][0](True))
    run = cli("memory", "--log", "wide.csv")
    assert run.report["log_columns"]["not_judged"] == ["mem_total_mib"] and "Not judged: mem_total_mib" in run.out
    run = cli("memory", "--log", "log.csv", "--time-column", "none", "--free-column", "rss_mib")
    assert (run.code, run.report["log_columns"]["time"], run.report["series"][0]["per"]) == (0, [], "row")
