import pytest

from support.project import Project


@pytest.fixture(scope="module")
def built(request, tmp_path_factory):
    """A project that is built once from the `SPEC` and `HANDLERS` of the test's module."""
    project = Project(tmp_path_factory.mktemp("typed"))
    return project.build(request.module.SPEC, handlers=getattr(request.module, "HANDLERS", None))
