import re
import shutil

import pytest
from support import ROOT

from cellfed_server.planning.evidence import read_run
from channel_emulator.errors import InputError
from channel_emulator.runs.folder import RunFolder


def test_a_round_with_no_count_of_deliveries_is_damage(tmp_path):
    folder = RunFolder(shutil.copytree(ROOT / "tests/fixtures/format-1/run", tmp_path / "run"))
    log = folder.path / "rounds.jsonl"
    log.write_text(re.sub(r'"delivered":\d+', '"delivered":null', log.read_text(), count=1))
    with pytest.raises(InputError, match=r"rounds\.jsonl is damaged"):
        read_run(folder)
