import io
import os
import stat
import subprocess
import sys
import zipfile
from functools import partial

import pytest
from support import ROOT

from cellfed_client.enrolment import Enrolment, new_key, public_key_text, with_port
from cellfed_client.walk_in import KEYS, TRUST, walk_in
from cellfed_server.station import kit, registry
from cellfed_server.station.board_wheel import board_wheel
from cellfed_server.station.certificates import Authority
from cellfed_server.station.home import Home
from channel_emulator.errors import InputError

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs file modes, pipes or sh")


@pytest.fixture
def home(tmp_path):
    return Home(tmp_path / "home")


def enroll(home, name, may_replace=False):
    folder = home.path.parent / name
    kit.enroll(home, name, "10.0.0.1:9092", may_replace, partial(kit.write_folder, folder))
    return folder


@posix_only
def test_a_kit_holds_its_own_key_alone_and_the_station_only_the_public_half(home):
    folder = enroll(home, "pi-1")
    enrolment = Enrolment.read(folder)
    assert (enrolment.name, enrolment.station) == ("pi-1", "10.0.0.1:9092")
    assert registry.enrolled_keys(home) == {"pi-1": enrolment.key.public_key()}
    files = [path for path in home.path.parent.rglob("*") if path.is_file()]
    secrets = {path: stat.S_IMODE(path.stat().st_mode) for path in files if b"PRIVATE" in path.read_bytes()}
    assert secrets == {folder / "node.key": 0o600, home.path / "authority.pem": 0o600}
    assert (folder / ".gitignore").read_text() == "*\n"


def test_a_name_is_enrolled_once_unless_its_key_is_replaced(home):
    first = Enrolment.read(enroll(home, "pi-1"))
    with pytest.raises(InputError, match="--replace"):
        enroll(home, "pi-1")
    enroll(home, "pi-1", may_replace=True)
    assert registry.enrolled_keys(home)["pi-1"] != first.key.public_key()
    with pytest.raises(InputError, match="Did you mean pi-1"):
        registry.revoke(home, "pi1")
    registry.revoke(home, "pi-1")
    assert registry.enrolled_keys(home) == {}


def test_a_folder_of_other_files_is_left_alone_and_nobody_is_enrolled(home, tmp_path):
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs/Dockerfile").write_text("mine")
    with pytest.raises(InputError, match="holds other files"):
        enroll(home, "docs")
    assert (tmp_path / "docs/Dockerfile").read_text() == "mine"
    assert registry.enrolled_keys(home) == {}


@pytest.mark.parametrize("name", ["", "../pi", "pi 1", "-pi", "pi\n", "p" * 64])
def test_a_bad_name_is_refused_with_nothing_written(home, name):
    with pytest.raises(InputError, match="cannot name a node"):
        enroll(home, name)
    assert not home.path.exists()


@pytest.mark.parametrize("name", ["node.toml", "node.key", "ca.crt"])
def test_a_damaged_or_missing_file_is_named(home, name):
    path = enroll(home, "pi-1") / name
    for harm in (partial(path.write_text, "nonsense"), path.unlink):
        harm()
        with pytest.raises(InputError, match=name):
            Enrolment.read(path.parent)


def test_an_address_gets_the_usual_port():
    assert [with_port(one) for one in ("lab.local", "10.0.0.1:443", "[::1]")] == [
        "lab.local:9092",
        "10.0.0.1:443",
        "[::1]:9092",
    ]


@pytest.mark.parametrize(
    "address", ["", "https://lab", "lab:port", "lab:0", "lab:70000", "lab:", "a..b", "1.2.3.400"]
)
def test_a_bad_address_is_refused(address):
    with pytest.raises(InputError, match="HOST:PORT"):
        with_port(address)


def test_the_wheel_holds_the_station_s_code_for_a_board():
    with zipfile.ZipFile(io.BytesIO(board_wheel()[1])) as wheel:
        assert wheel.read("cellfed_client/node.py") == (ROOT / "client/cellfed_client/node.py").read_bytes()
        assert "cellfed_client/data/mnist_sample.npz" in wheel.namelist()
        assert not [name for name in wheel.namelist() if name.startswith("cellfed_server")]


@posix_only
def test_containers_take_free_names_and_nothing_else(home, tmp_path):
    board = Enrolment.read(enroll(home, "pi-1"))
    keys = tmp_path / KEYS
    keys.mkdir()
    (tmp_path / TRUST).mkdir()
    (tmp_path / TRUST / "ca.crt").write_bytes(Authority(home).certificate)
    (_, first_lock), (second, _second_lock) = walk_in(tmp_path, "s:1"), walk_in(tmp_path, "s:1")
    first_lock.release()
    restarted, _lock = walk_in(tmp_path, "s:1")
    (keys / "pi-2.pub").write_bytes(public_key_text(new_key()))
    (keys / "node-3.pub").write_bytes(public_key_text(board.key))
    (keys / "node-4.pub").write_text("nonsense")
    os.mkfifo(keys / "node-5.pub")
    (keys / "node-6.pub").symlink_to(keys / "pi-2.pub")
    assert registry.enrolled_keys(home, tmp_path) == {
        "pi-1": board.key.public_key(),
        "node-1": restarted.key.public_key(),
        "node-2": second.key.public_key(),
    }


@posix_only
def test_the_installer_refuses_a_32_bit_system_at_once(tmp_path):
    (tmp_path / "getconf").write_text("#!/bin/sh\necho 32\n")
    (tmp_path / "getconf").chmod(0o755)
    environment = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    done = subprocess.run(["sh", ROOT / "deploy/board/install.sh"], env=environment, capture_output=True)
    assert done.returncode == 2 and b"32-bit" in done.stderr
