from contextlib import closing

import pytest
from deploy.lab import Lab


@pytest.fixture
def lab(tmp_path):
    with closing(Lab(tmp_path)) as lab:
        yield lab
        for process in lab.processes:  # shown when the test has failed
            print(f"--- {process.folder.name}\n{process.log()[-3000:]}")
