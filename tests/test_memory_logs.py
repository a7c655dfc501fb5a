"""One leak and one flat run, in the spellings that people save them in."""

import datetime
import json
import random
import xml.dom.minidom

import pytest

from render_check.findings import Exit, InputError
from render_check.memory import log_table
from render_check.memory.logs import LogOptions, judge_log
from render_check.memory.results import MemoryReport

START = datetime.datetime(2025, 3, 14, 23, 55, 3)
TIMES = [START + datetime.timedelta(seconds=5 * row) for row in range(130)]
LEAKING = [600, *(5000 + 256 * (row * 2 // 5) + row % 3 for row in range(129))]
FLAT = [*(5900 + row * 7 % 23 for row in range(129)), 530]
RATE = 256e6 * 2 / 25


def table(header, row, end="\n"):
    return lambda values: end.join([*header, *map(row, TIMES, values)]) + end


def german(number):
    return f"{number:,.1f}".translate(str.maketrans(",.", ".,"))


plain = table(["Timestamp, GPU Memory (MB)"], lambda t, v: f"{t}, {v}")
SMI = "%Y/%m/%d %H:%M:%S"
SPELLINGS = {
    "plain": plain,
    "bom and crlf": lambda values: "\ufeff" + plain(values).replace("\n", "\r\n"),
    "utf-16": lambda values: plain(values).encode("utf-16"),
    "latin-1 title": lambda values: ("Läuft über Nacht, run 7\n\n" + plain(values)).encode("cp1252"),
    "blank rows": lambda values: plain(values).replace("\n", "\n,\n\n"),
    "repeated header": lambda values: plain(values).replace(
        "\n2025-03-15 00:00:03", "\n" + plain([]) + "2025-03-15 00:00:03"
    ),
    "cut last line": lambda values: plain(values) + "2025-03-15 00:",
    "summary row": lambda values: plain(values) + f"Total, {sum(values)}\n",
    "newest first": lambda values: "\n".join([plain([]), *plain(values).splitlines()[:0:-1]]),
    "semicolons": table(["Zeit;Speicher (MB)"], lambda t, v: f"{t:%d.%m.%Y %H:%M:%S};{german(v)}"),
    "decimal comma": table(["time;GB"], lambda t, v: f"{t};{v / 1000:g}".replace(".", ",")),
    "thousands": table(['"time","memory (MB)"'], lambda t, v: f'"{t}","{v:,}"'),
    "tabs": table(["time\tmem_mb"], lambda t, v: f"{t.isoformat()}+02:00\t{v}"),
    "spaces": table(["# time  rss_kB"], lambda t, v: f"{t}   {v * 1000}"),
    "american": table(["When,Used MB"], lambda t, v: f"{t:%m/%d/%Y %I:%M:%S %p},{v}"),
    "british": table(["When,Used MB"], lambda t, v: f"{t:%d/%m/%y %H:%M:%S},{v}"),
    "month names": table(["date,ram (MB)"], lambda t, v: f"{t:%a %b %d %H:%M:%S} UTC {t.year},{v}"),
    "no seconds": table(["time,memory (MB)"], lambda t, v: f"{t:%m/%d/%Y %H:%M},{v}"),
    "clock only": table(["time,memory (MB)"], lambda t, v: f"{t:%H:%M:%S},{v}"),
    "date and time": table(["date,time,memory (MB)"], lambda t, v: f"{t:%Y-%m-%d,%H:%M:%S},{v}"),
    "epoch": table(["timestamp,bytes"], lambda t, v: f"{t.timestamp() * 1000:.0f},{v * 1e6:e}"),
    "spreadsheet days": table(["time,memory (MB)"], lambda t, v: f"{25569 + t.timestamp() / 86400:.8f},{v}"),
    "no header": table([], lambda t, v: f"{t:{SMI}}.120, {v} MB"),
    "nvidia-smi": table(
        ["timestamp, name, utilization.memory [%], memory.total [MiB], memory.used [MiB]"],
        lambda t, v: f"{t:{SMI}}.120, NVIDIA A10, {v % 100} %, 23028 MiB, {round(v / 1.048576)} MiB",
    ),
    "two gpus": table(
        ["timestamp, index, memory.used [MB]"], lambda t, v: f"{t:{SMI}}.120, 0, {v}\n{t:{SMI}}.123, 1, 3"
    ),
    "two unnamed gpus": table(["timestamp, memory.used [MB]"], lambda t, v: f"{t:{SMI}}.120, {v}\n{t:{SMI}}.123, 3"),
    "excel minutes": table(["timestamp,memory.used [MB]"], lambda t, v: f"{t:%M:%S}.1,{v}"),
    "durations": table(["elapsed,MB"], lambda t, v: f"0 days 0{t - START},{v}"),
    "a line each": table([], lambda t, v: f"{t:%a %b %d %H:%M:%S} UTC {t.year}\n{v} MB"),
    "beside a steady used": table(["time,gpu_used_mb,ram_mb"], lambda t, v: f"{t},900,{v}"),
    "beside a duration": table(
        ["step_time,elapsed_s,mem_mb"], lambda t, v: f"0.{t.second * 7 % 9},{(t - START).seconds},{v}"
    ),
    "wandb": table(
        ["_runtime,gpu.0.memory,gpu.0.memoryAllocatedBytes,gpu.0.memoryAllocatedBytes__MAX"],
        lambda t, v: f"{(t - START).seconds},{v // 300},{v}000000,{v}000000",
    ),
    "json lines": table(
        ["starting"], lambda t, v: f'{{"_timestamp": {t.timestamp()}, "system": {{"rss_mb": {v}}}}}\n{{"loss": 0.3}}'
    ),
    "json array": lambda values: json.dumps(
        [{"time": str(t), "rss_mb": v} for t, v in zip(TIMES, values, strict=False)], indent=2
    ),
    "key=value": table(["seed=3"], lambda t, v: f"{t},120 INFO step={t.minute} loss=0.3, rss={v} MB\nsaved 2 files"),
    "key: value": table([], lambda t, v: f"[{t:%H:%M:%S}] GPU memory: {v / 1000}GB"),
    "dmon": table(
        ["#Date       Time        gpu    mem     fb   bar1", "#YYYYMMDD   HH:MM:SS    Idx      %     MB     MB"],
        lambda t, v: f" {t:%Y%m%d   %H:%M:%S}  0  {v % 100}  {v / 1.048576:.0f}  2\n {t:%Y%m%d   %H:%M:%S}  1  0  4  2",
    ),
    "a column each": table(["time,gpu0 (MB),gpu1 (MB)"], lambda t, v: f"{t},{v},[N/A]"),
}


def judge(folder, content, **options):
    path, report = folder / "lög 1.CSV", MemoryReport({}, "log")
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    judge_log(report, path, LogOptions(**options))
    return report


def climb(start, top, before, rows, after, step=1):
    """In MiB, with the jitter of a real reading."""
    rising = [start + (top - start) * row // rows // step * step for row in range(rows)]
    return [value - row * 7 % 5 for row, value in enumerate([start] * before + rising + [top] * after)]


@pytest.mark.parametrize(
    ("used", "total", "code"),
    [
        (climb(1500, 16000, 0, 300, 120), 16000, Exit.FAULT),
        (climb(900, 23600, 0, 200, 400, step=256), 24000, Exit.FAULT),
        (climb(6000, 7900, 300, 100, 200), 8000, Exit.FAULT),
        ([*climb(1500, 15900, 0, 300, 120), 400, 400], 16000, Exit.FAULT),
        (climb(1500, 15900, 0, 60, 900), 16000, Exit.UNCHECKED),
        (climb(1500, 16000, 0, 300, 120), None, Exit.UNCHECKED),
        (climb(1500, 16000, 0, 300, 120), 80000, Exit.SOUND),
        (climb(1500, 16000, 0, 100, 400), None, Exit.SOUND),
        (climb(400, 15900, 3, 4, 400), 16000, Exit.SOUND),
    ],
)
def test_a_climb_that_stops_passes_only_if_there_was_room_to_go_on(tmp_path, used, total, code):
    rows = [f"{5 * row},{value}" for row, value in enumerate(used)]
    bare = "\n".join(["seconds,memory.used [MiB]", *rows])
    assert judge(tmp_path, bare, size=total and total * 2**20).exit_code == code
    if total:
        sized = "\n".join(["seconds,memory.used [MiB],memory.total [MiB]", *(f"{row},{total}" for row in rows)])
        assert judge(tmp_path, sized).exit_code == code


def test_what_is_free_may_not_fall_to_nothing_and_stay_there(tmp_path):
    rows = (f"{5 * row},{16100 - value}" for row, value in enumerate(climb(1500, 16000, 0, 300, 120)))
    assert judge(tmp_path, "\n".join(["seconds,available_mb", *rows])).exit_code == Exit.FAULT


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_same_verdict_and_rate(tmp_path, spelling):
    assert judge(tmp_path, SPELLINGS[spelling](FLAT)).exit_code == Exit.SOUND
    report = judge(tmp_path, SPELLINGS[spelling](LEAKING))
    (leak,) = (series for series in report.series if series.trend.verdict == "leak")
    assert report.exit_code == Exit.FAULT and leak.trend.rate == pytest.approx(RATE, rel=0.02)
    assert (leak.seconds_until_full is not None) == (spelling == "nvidia-smi")


@pytest.mark.parametrize(
    "spelling",
    [
        table(["memory.used [MB]"], lambda t, v: f"{v} MB\n500 MB"),
        table(["time,memory.free [MB]"], lambda t, v: f"{t},{24000 - v}"),
        table([], lambda t, v: f"{t} used memory: {v} MB, free memory: {24000 - v} MB"),
        table([], lambda t, v: f"{t} actor mem={v}MB, learner mem=900MB"),
        table(["Total memory: 24 GB", "GPU memory: 16 GB", "time,MB"], lambda t, v: f"{t},{v}"),
    ],
    ids=["two gpus with no time", "only what is free", "what is free beside it", "a key used twice", "titles"],
)
def test_a_leak_is_not_hidden_by(tmp_path, spelling):
    assert judge(tmp_path, spelling(LEAKING)).exit_code == Exit.FAULT
    assert judge(tmp_path, spelling(FLAT)).exit_code == Exit.SOUND


def test_a_leak_that_crashed_and_was_restarted_is_no_pass(tmp_path):
    assert judge(tmp_path, plain(LEAKING[:65] * 2)).exit_code == Exit.UNCHECKED
    assert judge(tmp_path, plain(FLAT[-65:] * 2)).exit_code == Exit.SOUND


def test_an_ambiguous_log_names_the_cause_and_its_option_settles_it(tmp_path):
    days = table(["time,MB"], lambda t, v: f"{t - datetime.timedelta(days=10):%d/%m/%Y %H:%M:%S},{v}")
    marks = table(["time;GB"], lambda t, v: f"{t};{max(v, 5000):,}")
    columns = table(["time,a,b"], lambda t, v: f"{t},7,{v}")
    for spelling, flag, options in [
        (days, "04/03/2025.*--dates", {"dates": "dmy"}),
        (marks, "10,120.*--decimal", {"decimal": ","}),
        (columns, "--column", {"columns": ("b",), "unit": "MB"}),
    ]:
        with pytest.raises(InputError, match=flag):
            judge(tmp_path, spelling(LEAKING))
        assert judge(tmp_path, spelling(LEAKING), **options).series[0].trend.rate == pytest.approx(RATE, rel=0.02)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no rows"),
        ("time,memory\n", "no rows"),
        (b"PK\x03\x04\x14\0\0\0\x08", "not a text file"),
        ("time,memory\n" + "soon,5\n" * 30, "cannot read 'soon'"),
        ("time,GB\n" + "12:00:01,5,9\n" * 30, "more values than the header"),
    ],
)
def test_what_is_no_log_is_refused(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        judge(tmp_path, content)


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(log_table.MAX_BYTES + 1)
    with pytest.raises(InputError, match="past the limit"):
        log_table.read_table(tmp_path / "huge.csv")


def test_damaged_logs_get_a_verdict_or_a_message_and_never_a_crash(tmp_path):
    chance, outcomes = random.Random(0), set()
    for _ in range(300):
        content = chance.choice(list(SPELLINGS.values()))(LEAKING[: chance.choice([1, 2, 20, 40])])
        content = bytearray(content if isinstance(content, bytes) else content.encode())
        for _ in range(chance.randrange(30)):
            content[chance.randrange(len(content))] = chance.choice(b'0159,.;:-/e" \n\t\xff')
        try:
            outcomes.add(judge(tmp_path, bytes(content)).exit_code)
        except InputError:
            outcomes.add(Exit.BAD_INPUT)
    assert {Exit.FAULT, Exit.BAD_INPUT, Exit.UNCHECKED} <= outcomes


@pytest.mark.thorough
def test_the_command_draws_the_fit_and_spares_its_input(cli, tmp_path):
    log = tmp_path / "log.csv"
    log.write_text(content := plain(LEAKING).replace("GPU Memory", "<b>& Memory"))
    run = cli("memory", "--log", log, "--gpu-memory", "24GB", "--plot", "fit.svg")
    assert run.code == 1 and "1.23 GB a minute" in run.out and "full in 5 minutes" in run.out
    assert len(xml.dom.minidom.parse(str(tmp_path / "fit.svg")).getElementsByTagName("polyline")) == 3
    assert cli("memory", "--log", log, "--json", log, report=False).code == 2 and log.read_text() == content
    run = cli("memory", "--log", log, "--plot", log / "fit.svg")
    assert (run.code, run.out) == (2, "") and "--plot" in run.err
    log.write_text(plain(LEAKING[:5]))
    assert cli("memory", "--log", log).code == 3
