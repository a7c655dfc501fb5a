"""Real two-node Slurm and Ray clusters. Each lives in a network namespace that has only a loopback interface."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import sys

import psutil
import pytest
from conftest import NO_SHADER_CACHE, clean_environment, give_up, read_report, require, wait_until

QUICK = ("--soak", 0, "--", "--api", "mujoco", "--pattern", "single", "--scene", "terrain")
ENDLESS = ("--", "--api", "mujoco", "--pattern", "recreate", "--frames", "10000")
pytestmark = pytest.mark.xdist_group("clusters")


class Site:
    """Processes that carry its mark in their environment are its own, whoever their parent is."""

    def __init__(self, folder, **variables):
        self.folder = folder
        self.environment = clean_environment(TEST_SITE=str(folder), **variables)
        # The second address makes getaddrinfo count IPv4 as configured.
        script = "ip link set lo up && ip addr add 127.0.0.2/8 dev lo && echo up && exec sleep 3000"
        self._holder = subprocess.Popen(["unshare", "--net", "sh", "-c", script], stdout=subprocess.PIPE)
        if not self._holder.stdout.readline():
            pytest.skip("a cluster of its own needs root and network namespaces")

    def start(self, *command, **variables):
        inside = ["nsenter", f"--net=/proc/{self._holder.pid}/ns/net", *map(str, command)]
        with (self.folder / "log.txt").open("a") as log:
            return subprocess.Popen(inside, env=self.environment | variables, cwd=self.folder, stdout=log, stderr=log)

    def ask(self, *command):
        inside = ["nsenter", f"--net=/proc/{self._holder.pid}/ns/net", *command]
        return subprocess.run(inside, env=self.environment, capture_output=True, text=True, timeout=60).stdout

    def processes(self, **marks):
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                if ({"TEST_SITE": str(self.folder)} | marks).items() <= process.environ().items():
                    found.append(process)
        return found

    def checks(self, node):
        """The processes of the check itself on that node."""
        running = []
        for process in self.processes(TEST_NODE=node):
            with contextlib.suppress(psutil.Error):
                running += [process] * ("render_check.isolation.server" in " ".join(process.cmdline()))
        return running

    @property
    def log(self):
        return (self.folder / "log.txt").read_text()

    def kill(self, **marks):
        for process in self.processes(**marks):
            with contextlib.suppress(psutil.Error):
                process.kill()

    def cluster(self, *arguments):
        reports = ("--json", "report.json", "--html", "report.html")
        return self.start(sys.executable, "-m", "render_check", "cluster", *reports, *arguments)

    def finish(self, process):
        code = process.wait(180)
        report = read_report(self.folder / "report.json")
        assert report.get("nodes"), self.log
        return code, report, {node["name"]: node["problem"] or node["gpus"][0]["status"] for node in report["nodes"]}

    def close(self):
        # Daemons that rewrite their title lose the mark, but cannot leave the namespace.
        namespace = os.readlink(f"/proc/{self._holder.pid}/ns/net")
        assert namespace != os.readlink("/proc/self/ns/net")
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error, OSError):
                if os.readlink(f"/proc/{process.pid}/ns/net") == namespace:
                    process.kill()
        self._holder.communicate()


SLURM_CONF = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
AuthType=auth/none
CredType=cred/none
SlurmUser=root
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool-%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd-%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
TaskProlog={folder}/prolog
MpiDefault=none
GresTypes=gpu
SelectType=select/cons_tres
SlurmdParameters=config_overrides
SuspendTime=3600
SuspendTimeout=1
SuspendProgram={folder}/suspend
ResumeProgram={folder}/resume
NodeName=node1 NodeHostname={host} NodeAddr=127.0.0.1 Port=17001 CPUs=2{first}
NodeName=node2 NodeHostname={host} NodeAddr=127.0.0.1 Port=17002 CPUs=2{second}
PartitionName=main Nodes=node[1-2] Default=YES
PartitionName=spare Nodes=node[1-2]
"""
# Mesa really draws without textures on a node that has a file of its name.
PROLOG = """#!/bin/sh
echo "print Welcome to $SLURMD_NODENAME"
echo "export TEST_NODE=$SLURMD_NODENAME"
[ ! -e {folder}/broken-$SLURMD_NODENAME ] || printf 'export %s\\n' LP_PERF=no_tex MESA_SHADER_CACHE_DISABLE=true
"""
# Slurm's power saving ends a node's daemon and starts it again, as a cloud would its machine.
SUSPEND = "#!/bin/sh\nkill $(cat {folder}/slurmd-$1.pid)\n"
RESUME = "#!/bin/sh\necho $1 >> {folder}/woken\nslurmd -b -N $1\n"


@pytest.fixture
def slurm(tmp_path_factory, request):
    if not all(map(shutil.which, ("slurmctld", "slurmd", "srun", "ip"))):
        give_up("Slurm is not installed; `scripts/test --all` installs it")
    folder = tmp_path_factory.mktemp("s")
    host, gpus = socket.gethostname().partition(".")[0], getattr(request, "param", (0, 0))
    first, second = (f" Gres=gpu:big:{count}" * bool(count) for count in gpus)
    (folder / "slurm.conf").write_text(SLURM_CONF.format(folder=folder, host=host, first=first, second=second))
    files = [(node, file) for node, count in enumerate(gpus, 1) for file in ("zero", "full")[:count]]
    (folder / "gres.conf").write_text("".join(f"NodeName=node{n} Name=gpu Type=big File=/dev/{f}\n" for n, f in files))
    for name, script in {"prolog": PROLOG, "suspend": SUSPEND, "resume": RESUME}.items():
        (folder / name).write_text(script.format(folder=folder))
        (folder / name).chmod(0o755)
    with contextlib.closing(Site(folder, SLURM_CONF=str(folder / "slurm.conf"))) as site:
        site.start("slurmctld", "-D")
        for node in ("node1", "node2"):
            site.start("slurmd", "-D", "-N", node, TEST_NODE=node)
        wait_until(lambda: slurm_states(site) == ["idle", "idle"])
        yield site


def slurm_states(site):
    return site.ask("sinfo", "-N", "-h", "-p", "main", "-o", "%T").split()


def start_ray_node(site, name, *arguments, **variables):
    ray = [sys.executable, "-m", "ray.scripts.scripts", "start", "--num-cpus=1", "--object-store-memory=80000000"]
    ray += ["--node-ip-address=127.0.0.2", f"--node-name={name}", *arguments]
    assert site.start(*ray, TEST_NODE=name, **variables).wait(120) == 0, site.log


@pytest.fixture
def ray_site(tmp_path_factory):
    require("ray")
    if not shutil.which("ip"):
        give_up("iproute2 is not installed; `scripts/test --all` installs it")
    folder = tmp_path_factory.mktemp("r")
    # Ray's socket paths must be short.
    temporary = f"/tmp/render-check-ray-{os.getpid()}"
    variables = {"RAY_ADDRESS": "127.0.0.2:6379", "RAY_TMPDIR": temporary, "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "1"}
    with contextlib.closing(Site(folder, **variables)) as site:
        start_ray_node(site, "node1", "--head", "--include-dashboard=false", LP_PERF="no_tex", **NO_SHADER_CACHE)
        start_ray_node(site, "node2", "--address=127.0.0.2:6379")
        yield site
    shutil.rmtree(temporary, ignore_errors=True)


def assert_both_are_named(site, code, report, nodes):
    assert code == 1 and nodes["node1"] == "corrupt" and not report["nodes"][1]["gpus"]
    assert report["headline"].startswith("node1 egl:0 failed; ") and "node2 not checked" in report["headline"]
    assert "data:image/png" in (site.folder / "report.html").read_text()


@pytest.mark.thorough
def test_slurm_sound_then_one_node_misrenders_and_one_is_killed_midway(slurm):
    code, report, nodes = slurm.finish(slurm.cluster("--slurm", "--soak", 1, *QUICK[2:]))
    assert (code, nodes) == (0, {"node1": "ok", "node2": "ok"})
    assert report["profiles"][report["nodes"][1]["gpus"][0]["profile"]][-1] == ["mujoco", "soak", "ok"]
    shutil.copy(slurm.folder / "report.json", slurm.folder / "last.json")
    (slurm.folder / "broken-node1").touch()
    running = slurm.cluster("--slurm", "--deadline", 30, "--baseline", "last.json", *ENDLESS)
    wait_until(lambda: slurm.checks("node2"))
    slurm.kill(TEST_NODE="node2")
    code, report, nodes = slurm.finish(running)
    assert_both_are_named(slurm, code, report, nodes)
    assert ["node1 LP_PERF", "none", "no_tex"] in report["baseline"]["changes"]


@pytest.mark.thorough
def test_slurm_a_busy_node_a_drained_node_and_ctrl_c(slurm):
    running = slurm.cluster("--slurm", *ENDLESS)
    wait_until(lambda: slurm.checks("node1") and slurm.checks("node2"))
    running.send_signal(signal.SIGINT)
    code, report, _ = slurm.finish(running)
    assert code == 130 and not report["complete"]
    wait_until(lambda: not (slurm.checks("node1") or slurm.checks("node2") or slurm.ask("squeue", "-h")))

    slurm.start("srun", "--job-name=theirs", "--nodelist=node1", "--exclusive", "sleep", "600")
    slurm.ask("scontrol", "update", "nodename=node2", "state=drain", "reason=test")
    wait_until(lambda: "RUNNING" in slurm.ask("squeue", "-h", "-o", "%T"))
    code, _, nodes = slurm.finish(slurm.cluster("--slurm", "--deadline", 6, *QUICK))
    assert code == 3 and "busy" in nodes["node1"] and "drained" in nodes["node2"]
    assert "waiting for node1 (Resources)" in slurm.log and "reason: Resources" in nodes["node1"]
    assert slurm.ask("squeue", "-h", "-o", "%j").split() == ["theirs"]


@pytest.mark.thorough
def test_slurm_wakes_a_node_only_when_asked_and_says_so_and_queues_nothing_on_a_reserved_one(slurm):
    slurm.ask("scontrol", "update", "nodename=node2", "state=power_down")
    slurm.ask("scontrol", "create", "reservation", "nodes=node1", "users=root", "starttime=now", "duration=60")
    wait_until(lambda: slurm_states(slurm) == ["reserved", "idle~"])
    code, _, nodes = slurm.finish(slurm.cluster("--slurm", *QUICK))
    assert code == 3 and "reserved" in nodes["node1"] and "powered down" in nodes["node2"]
    assert not (slurm.folder / "woken").exists()

    code, _, nodes = slurm.finish(slurm.cluster("--slurm", "--nodes", "node2", *QUICK))
    assert (code, nodes) == (0, {"node2": "ok"})
    assert (slurm.folder / "woken").read_text() == "node2\n" and "waking node2" in slurm.log


@pytest.mark.parametrize("slurm", [(0, 1)], indirect=True)
@pytest.mark.thorough
def test_slurm_only_a_node_with_gpus_is_checked_and_it_may_not_render_in_software(slurm):
    code, report, nodes = slurm.finish(slurm.cluster("--slurm", *QUICK))
    assert code == 3 and list(nodes) == ["node2"] and "--require-gpu" in nodes["node2"]
    assert report["nodes"][0]["facts"]["CUDA_VISIBLE_DEVICES"] == "0"


@pytest.mark.parametrize("slurm", [(2, 2)], indirect=True)
@pytest.mark.thorough
def test_slurm_checks_every_gpu_that_a_job_holds_however_it_asked(slurm, stand_in):
    log = slurm.folder / "touched.txt"
    slurm.environment.update(stand_in, GPUS="1 0", GPU_LOG=str(log))
    check = (sys.executable, "-m", "render_check", "cluster", "--slurm", "--json", "report.json", *QUICK)

    def checked(*job):
        log.write_text("")
        code, report, _ = slurm.finish(slurm.start(*job, *check))
        assert code == 0, slurm.log
        return [[gpu["place"] for gpu in node["gpus"]] for node in report["nodes"]]

    for asked in ("--gpus=4", "--ntasks=4 --gpus-per-task=1", "--gres=gpu:2"):
        assert checked("salloc", "--nodes=2", *asked.split()) == [["egl:0", "egl:1"]] * 2, asked
    assert checked("salloc", "--nodelist=node2", "--gres=gpu:1") == [["egl:1"]] and set(log.read_text().split()) == {
        "0"
    }
    # A default partition that would hold the job back for ever.
    for change in ("MaxTime=1", "MaxTime=INFINITE State=DOWN"):
        slurm.ask("scontrol", "update", "PartitionName=main", *change.split())
        code, _, nodes = slurm.finish(slurm.cluster("--slurm", "--nodes", "node1", "--deadline", 100, *QUICK))
        assert (code, nodes) == (0, {"node1": "ok"})


@pytest.mark.thorough
def test_slurm_inside_a_job_that_holds_part_of_a_node(slurm):
    job = ("salloc", "--nodelist=node2", "--ntasks=1", "--cpus-per-task=1", "srun")
    inside = (sys.executable, "-m", "render_check", "cluster", "--slurm", "--deadline", 60, "--json", "report.json")
    code, _, nodes = slurm.finish(slurm.start(*job, *inside, *QUICK))
    assert (code, nodes) == (0, {"node2": "ok"})


@pytest.mark.thorough
def test_ray_sound_cancelled_then_one_node_misrenders_and_one_is_killed_midway(ray_site):
    code, _, nodes = ray_site.finish(ray_site.cluster("--ray", "--nodes", "node2", *QUICK))
    assert (code, nodes) == (0, {"node2": "ok"})

    running = ray_site.cluster("--ray", "--nodes", "node2", *ENDLESS)
    wait_until(lambda: ray_site.checks("node2"))
    code, _, nodes = ray_site.finish(ray_site.cluster("--ray", "--nodes", "node2", "--deadline", 12, *QUICK))
    assert code == 3 and "busy" in nodes["node2"] and "checking node2; a busy node is waited for" in ray_site.log
    running.send_signal(signal.SIGINT)
    assert ray_site.finish(running)[0] == 130
    wait_until(lambda: not ray_site.checks("node2"))

    running = ray_site.cluster("--ray", "--deadline", 60, *ENDLESS)
    wait_until(lambda: ray_site.checks("node2"))
    ray_site.kill(TEST_NODE="node2")
    assert_both_are_named(ray_site, *ray_site.finish(running))


# The call with which Ray's first autoscaler takes a node away.
DRAIN = """
import os, time, ray
ray.init()
others = lambda: [node for node in ray.nodes() if node["NodeName"] == "node2" and node["Alive"]]
ray._raylet.GcsClient(address=os.environ["RAY_ADDRESS"]).drain_nodes([bytes.fromhex(others()[0]["NodeID"])])
while others():
    time.sleep(0.1)
"""


@pytest.mark.thorough
def test_ray_does_not_miss_a_node_that_was_drained_and_says_why_another_is_dead(ray_site):
    assert ray_site.start(sys.executable, "-c", DRAIN).wait(60) == 0, ray_site.log
    start_ray_node(ray_site, "node3", "--address=127.0.0.2:6379")
    raylet = next(each for each in ray_site.processes(TEST_NODE="node3") if each.name() == "raylet")
    raylet.terminate()
    raylet.wait(60)
    _, _, nodes = ray_site.finish(ray_site.cluster("--ray", *QUICK))
    assert nodes == {"node1": "corrupt", "node3": "Ray says that it is dead (received SIGTERM)"}
