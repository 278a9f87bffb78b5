"""`MISSING` is false, at run time and to mypy."""

import pytest
from actionspec import MISSING, Missing, Model

from support.project import BIN


def test_the_value_stands_for_its_type_in_an_annotation():
    class Page(Model):
        cursor: str | MISSING = MISSING

    assert (str | MISSING) == (str | Missing) and Page().model_dump() == {}


@pytest.mark.slow
def test_mypy_narrows_by_truth_and_by_identity(project):
    program = """
    from actionspec import MISSING, Missing

    def words(cursor: str | Missing = MISSING) -> str | None:
        if cursor:
            cursor.split()
        else:
            cursor.upper()
        if cursor is not MISSING:
            cursor.split()
        return cursor or None
    """
    project.write("main.py", program)
    cache = f"--cache-dir={project.root.parent / 'mypy-cache'}"
    lines = project.run(BIN / "mypy", "--strict", cache, "main.py").stdout.splitlines()
    assert len(lines) == 2 and lines[0].startswith("main.py:7") and '"upper"' in lines[0]
