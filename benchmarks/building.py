"""`codegen build`: a first build, a rebuild after one edit, and a model generator for scale."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

from .workload import CODEGEN, write_spec

# Only the models, one call for each action, with that library's quickest formatter.
_MODELS_ALONE = """
import json, pathlib
from datamodel_code_generator import DataModelType, Formatter, InputFileType, generate

contract = json.loads(pathlib.Path("generated/bench/contract.json").read_text())
for action in contract["actions"].values():
    source = generate(
        {"$defs": {"Input": action["input"], "Success": action["output"]}},
        input_file_type=InputFileType.JsonSchema,
        output_model_type=DataModelType.PydanticV2BaseModel,
        formatters=[Formatter.BUILTIN],
    )
    assert "class Success" in source
"""


def builds(folder: Path, actions: int) -> dict[str, float]:
    spec = write_spec(folder, actions)
    first, memory = _timed(folder, CODEGEN, "build", "specs")
    spec.write_text(spec.read_text().replace("maximum: 100", "maximum: 50", 1))
    rebuild, _ = _timed(folder, CODEGEN, "build", "specs")
    _timed(folder, CODEGEN, "build", "specs", "--out", "fresh")
    if _files(folder / "generated") != _files(folder / "fresh"):
        raise RuntimeError("a rebuild and a first build gave different bytes")
    models, _ = _timed(folder, sys.executable, "-c", _MODELS_ALONE)
    shutil.rmtree(folder)
    return {"build": first, "build_memory": memory, "rebuild": rebuild, "models_alone": models}


def _timed(folder: Path, *command: str) -> tuple[float, float]:
    """Seconds, and peak megabytes."""
    started = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, cwd=folder, **quiet) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{command[:2]} failed in {folder}")
    return time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e6


def _files(folder: Path) -> dict[Path, bytes]:
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}
