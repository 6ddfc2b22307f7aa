import os
import shutil
from pathlib import Path

import pytest

from checker.conftest import onceward

__all__ = ["onceward"]

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def example(tmp_path):
    """Copies an example into the test's folder, with a change if one is given."""

    def copy(name, old="", new="", *, to=None):
        text = (EXAMPLES / name).read_text()
        assert old in text
        (path := tmp_path / (to or Path(name).name)).write_text(text.replace(old, new))
        return path.name

    return copy


@pytest.fixture
def node():
    if not (shutil.which("node") or os.environ.get("CI")):
        pytest.skip("Node.js is not installed")
