"""docker compose on a real engine."""

import io
import json
import re
import subprocess
import tarfile
import time
from contextlib import ExitStack, closing

import numpy as np
import pytest
import tomli_w
from deploy.lab import SMALL, finished, fleet, last_cell
from deploy.stack import BASE_IMAGE, OWNER, Stack, crash, execute, wait_for_log
from support import scenario, wait_until

from channel_emulator.runs.folder import RunFolder
from channel_emulator.scenario_file import to_toml
from channel_emulator.transmission import Status

OWN_DATA = """
import numpy as np

def digits():
    labels = np.arange(500) % 10
    return (np.random.default_rng(0).normal(size=(500, 784)) + labels[:, None] / 10).astype("f4"), labels
"""
REACH = """
import socket, sys
for address in sys.argv[1:]:
    host, port = address.split(":")
    with socket.socket() as probe:
        probe.settimeout(2)
        if probe.connect_ex((host, int(port))) == 0:
            print(address)
"""


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    with closing(Stack(tmp_path_factory.mktemp("checkout"))) as stack:
        yield stack


@pytest.fixture
def stack(checkout):
    yield checkout
    checkout.reset()


def own_scenario(stack, values):
    """With a model and a data set of the user's, in files that only the station has."""
    (stack.folder / "my_data.py").write_text(OWN_DATA)
    own = {
        "learning.model": "tests/deploy/pausable_model.py:build",
        "learning.dataset": "my_data.py:digits",
        "radio.scheme": "ideal",
        "radio.compute_seconds": 0.3,
        "fleet.time_scale": 1,
    }
    (stack.folder / "mine.toml").write_text(to_toml(scenario(SMALL | own | values)))
    return "mine.toml"


def name_of(node):
    return re.findall(r"(node-\d+) has joined", node.logs().decode())[-1]


def test_up_alone_trains_the_default_scenario_in_confined_containers(stack):
    stack.up()
    run, station, nodes = stack.run(), stack.station, stack.containers("node")
    (dashboard,) = stack.containers("dashboard")
    assert run.scenario() == scenario()
    assert len(nodes) == 3
    for container in (station, dashboard, *nodes):
        status = execute(container, "cat", "/proc/self/status")
        assert "Uid:\t10001" in status and "CapBnd:\t0000000000000000" in status
        assert container.attrs["State"]["Health"]["Status"] == "healthy"
        assert container.attrs["HostConfig"]["RestartPolicy"]["Name"] == "unless-stopped"
        assert all(one["HostIp"] == "127.0.0.1" for port in container.ports.values() for one in port or ())
        assert b"PRIVATE KEY" not in container.logs()
    volumes = {mount["Destination"] for mount in station.attrs["Mounts"] if mount["Type"] == "volume"}
    assert volumes >= {"/state", "/walk-in/keys", "/walk-in/trust"}
    assert execute(nodes[0], "python", "-c", "import torch; print(torch.version.cuda)") == "None\n"

    # A device holds no key, and of the stack's ports it reaches the gate alone.
    search = "grep -rlsI -D skip 'PRIVATE KEY' /walk-in /data /tmp /state /etc/cellfed /project || true"
    assert execute(nodes[0], "sh", "-c", search) == ""
    for image in (station.image, nodes[0].image):
        assert stack.engine.containers.run(image, entrypoint=["sh", "-c", search], remove=True) == b""
    (network,) = dashboard.attrs["NetworkSettings"]["Networks"].values()
    addresses = ["station:9092", "station:9093", f"{network['IPAddress']}:8050"]
    assert execute(nodes[0], "python", "-c", REACH, *addresses).split() == ["station:9092"]
    assert execute(station, "stat", "-c", "%a", "/state/authority.pem") == "600\n"
    link = re.search(r"http://\S+token=\S+", dashboard.logs().decode())[0]
    fetch = "import httpx, sys; print(httpx.get(sys.argv[1], follow_redirects=True).status_code)"
    assert execute(dashboard, "python", "-c", fetch, link) == "200\n"

    wait_until(lambda: run.summary()["rounds"] >= 5, 300)
    stack.compose("down")
    assert run.summary()["status"] == "stopped"
    stopped_after = run.rounds()[: run.summary()["rounds"]]
    stack.up()
    assert finished(run, 1800)["accuracy"] > 0.9
    assert run.rounds()[: len(stopped_after)] == stopped_after
    assert all(node["updates"] for node in fleet(run).values())

    files = {path: path.read_bytes() for path in run.path.iterdir() if path.name[0] != "."}
    stack.compose("down")
    stack.up("--scale=node=8")
    wait_until(lambda: stack.online() == {f"node-{number}" for number in range(1, 9)})
    wait_for_log(stack.station, "nothing to train")
    assert list(stack.folder.glob("runs/*/")) == [run.path]
    assert files == {path: path.read_bytes() for path in files}

    # The checkout's owner reads the results, and may delete them.
    as_owner = ["sh", "-c", "cat /runs/*/* >/dev/null && rm -r /runs/*/"]
    mount = [f"{stack.folder}/runs:/runs"]
    stack.engine.containers.run(BASE_IMAGE, as_owner, user=f"{OWNER}:{OWNER}", volumes=mount, remove=True)
    assert not run.path.exists()


def test_a_user_s_own_task_and_data_file(stack):
    (stack.folder / "data").mkdir(exist_ok=True)
    stack.up(CELLFED_SCENARIO="examples/own-task/scenario.toml", CELLFED_NODES="2", CELLFED_DATA="./data")
    summary = finished(stack.run())
    assert summary["metric"] > 0.5
    assert summary["model_sha256"] == stack.undisturbed_model("examples/own-task/scenario.toml")

    places = np.random.default_rng(0).uniform(-1, 1, (2000, 2))
    np.savez(stack.folder / "data/survey.npz", x=places, y=places.sum(axis=1))
    submit = [
        "cellfed",
        "submit",
        "examples/own-task/scenario.toml",
        "--set=learning.dataset=data/survey.npz",
    ]
    run = RunFolder(stack.folder / stack.compose("exec", "-T", "station", *submit).strip().lstrip("/"))
    assert finished(run)["metric"] > 0.5
    assert len(fleet(run)) == 2


def test_faults_of_nodes_and_station_leave_the_model_as_it_would_be(stack):
    stack.files.append("deploy/board-limits.yml")
    stack.up(CELLFED_SCENARIO=own_scenario(stack, {"learning.rounds": 300}), CELLFED_NODES="2")
    run, victim = stack.run(), stack.containers("node")[0]
    assert victim.attrs["HostConfig"]["NanoCpus"] == 5e8 and victim.attrs["HostConfig"]["Memory"] == 2**30
    devices = stack.engine.networks.get(f"{stack.project}_devices")

    def updates():
        return fleet(run).get(name_of(victim), {}).get("updates", 0)

    def goes_on(seconds):
        count = len(run.rounds())
        wait_until(lambda: len(run.rounds()) > count, seconds)

    faults = {
        "killed": (victim.kill, victim.start),
        "paused": (victim.pause, victim.unpause),
        "cut off": (lambda: devices.disconnect(victim), lambda: devices.connect(victim)),
    }
    wait_until(updates)
    for kind, (strike, mend) in faults.items():
        execute(victim, "touch", "/tmp/hold")
        wait_until(lambda: victim.exec_run("test -e /tmp/holding").exit_code == 0)
        time.sleep(1)  # the round before this one is written in the background
        before, struck_at = updates(), time.monotonic()
        strike()
        goes_on(30)
        mended_at = time.monotonic()
        mend()
        execute(victim, "rm", "-f", "/tmp/hold", "/tmp/holding")
        wait_until(lambda before=before: updates() > before, 30)
        print(
            f"{kind}: went on in {mended_at - struck_at:.1f} s, back in {time.monotonic() - mended_at:.1f} s"
        )

    crash(victim, "cellfed-node")
    wait_until(lambda: victim.reload() or victim.attrs["RestartCount"] == 1)
    for starts, program in enumerate(("flwr-serverapp", "flower_internals.superlink", "bin/cellfed"), 2):
        station, crashed_at = stack.station, time.monotonic()
        crash(station, program)
        wait_until(lambda station=station, starts=starts: station.logs().count(b"Training /runs") >= starts)
        goes_on(120)
        print(f"{program} killed: went on in {time.monotonic() - crashed_at:.1f} s")
    stack.compose("kill")
    assert run.summary()["status"] != "finished", "too few rounds for all the faults"
    stack.up()
    summary = finished(run, 600)
    assert summary["failed"] == 0
    assert [line["round"] for line in run.rounds()] == list(range(1, 301))
    assert summary["model_sha256"] == stack.undisturbed_model("mine.toml")


def test_a_full_disk_is_named_and_leaves_the_checkpoint_whole(stack):
    small = {"driver_opts": {"type": "tmpfs", "device": "tmpfs", "o": "size=8m"}}
    (stack.folder / "small.json").write_text(json.dumps({"volumes": {"small": small}}))
    stack.files.append("small.json")
    stack.up(
        CELLFED_SCENARIO=own_scenario(stack, {"learning.rounds": 60}), CELLFED_RUNS="small", CELLFED_NODES="1"
    )
    station = stack.station

    def summary():
        return json.loads(execute(station, "sh", "-c", "cat /runs/*/summary.json"))

    wait_until(lambda: summary()["rounds"])
    station.exec_run(["sh", "-c", "for try in $(seq 40); do cat /dev/zero >>/runs/filler; sleep 0.1; done"])
    wait_until(
        lambda: re.search(rb"broke off: .*Cannot write /runs/.*No space left on device", station.logs())
    )
    saved_rounds = summary()["rounds"]
    execute(station, "rm", "/runs/filler")
    wait_until(lambda: summary()["status"] == "finished", 300)
    starts = re.findall(rb"Training \S+ from round (\d+)", station.logs())
    assert 0 < saved_rounds < int(starts[-1]) <= 60
    assert summary()["model_sha256"] == stack.undisturbed_model("mine.toml")


def test_boards_join_a_compose_station_from_another_network(stack):
    with ExitStack() as cleanup:
        homes = [stack.engine.networks.create(f"{stack.project}-wifi-{number}") for number in (1, 2)]
        for network in homes:
            cleanup.callback(network.remove)
        first, second = (network.attrs["IPAM"]["Config"][0]["Gateway"] for network in homes)
        stack.up(CELLFED_HOST=first, CELLFED_NODES="0", CELLFED_SCENARIO="")
        wheels = stack.folder / "wheelhouse"
        wheels.mkdir(exist_ok=True)

        # The first board takes the installer.
        board = stack.engine.containers.run(
            BASE_IMAGE, "sleep infinity", detach=True, network=homes[0].name, volumes=[f"{wheels}:/wheels:ro"]
        )
        cleanup.callback(board.remove, force=True)
        kit, _ = stack.station.exec_run(["cellfed", "enroll", "pi-1", "--tar"], demux=True).output
        with tarfile.open(fileobj=io.BytesIO(kit)) as archive:
            assert {entry.mode for entry in archive} == {0o600}
        board.put_archive("/root", kit)
        execute(board, "sh", "/root/pi-1/install.sh", "--wheelhouse", "/wheels")
        assert execute(board, "stat", "-c", "%a %U", "/etc/cellfed/node.key") == "600 cellfed\n"
        installed = execute(board, "sh", "-c", "ls /opt/cellfed/lib/*/site-packages").split()
        assert "cellfed_client" in installed and not {"cellfed_server", "matplotlib"} & set(installed)
        unit = execute(board, "cat", "/etc/systemd/system/cellfed-node.service")
        start = ["sh", "-c", re.search("ExecStart=(.*)", unit)[1] + " >/tmp/log 2>&1"]
        board.exec_run(start, user="cellfed", detach=True)

        # The second takes the compose file.
        stack.compose("exec", "-T", "station", "cellfed", "enroll", "pi-2")
        stack.compose("cp", "station:/state/kits/pi-2", ".")
        subprocess.run(["cp", "-al", wheels, stack.folder / "pi-2"], check=True)
        owner = (stack.folder / "pi-2/node.key").stat()
        on_board = [
            "docker",
            "compose",
            "-p",
            f"{stack.project}-board",
            "-f",
            stack.folder / "pi-2/compose.yml",
        ]
        variables = stack.variables | {"CELLFED_USER": f"{owner.st_uid}:{owner.st_gid}"}
        cleanup.callback(subprocess.run, [*on_board, "down", "--rmi=local", "--timeout=1"], env=variables)
        subprocess.run([*on_board, "up", "--detach", "--wait"], env=variables, check=True)

        submit = ["cellfed", "submit", "examples/demo.toml", "--set=fleet.devices=2"]
        name = stack.compose("exec", "-T", "station", *submit).strip().removeprefix("/runs/")
        run = RunFolder(stack.folder / "runs" / name)
        wait_until(lambda: last_cell(run) == {"pi-1": Status.DELIVERED, "pi-2": Status.DELIVERED})
        stack.compose("exec", "-T", "station", "cellfed", "revoke", "pi-2")
        wait_until(lambda: last_cell(run)["pi-2"] == Status.FAILED, 30)

        # The laptop moves, and the board needs only its new address.
        stack.up(CELLFED_HOST=second)
        board.restart(timeout=0)
        settings = tomli_w.dumps({"name": "pi-1", "station": second})
        execute(board, "sh", "-c", f"echo '{settings}' >/etc/cellfed/node.toml")
        count = len(run.rounds())
        board.exec_run(start, user="cellfed", detach=True)
        wait_until(lambda: len(run.rounds()) > count + 1 and last_cell(run)["pi-1"] == Status.DELIVERED, 180)
