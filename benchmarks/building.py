"""`codegen build`: a build, a diff after one edit, and a model generator for scale."""

import sys
from collections.abc import Iterator
from pathlib import Path

from .process import run
from .report import Samples, table
from .workload import CODEGEN, write_spec

SIZES = (10, 100, 1000)
MEASURES = {
    "build": "Build (s)",
    "diff": "Diff after one edit (s)",
    "models_alone": "datamodel-code-generator, models only (s)",
    "build_memory": "Peak memory of a build (MB)",
}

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


def tables(scratch: Path, rounds: int) -> Iterator[str]:
    samples = Samples()
    for size in SIZES:
        for number in range(rounds):
            folder = scratch / f"{size}-{number}"
            samples.note(str(size), builds(folder, size))
        # Once, since it takes far longer than the rest.
        seconds, _, _ = run(folder, sys.executable, "-c", _MODELS_ALONE)
        samples.note(str(size), {"models_alone": seconds})
    return table(samples, MEASURES, {str(size): f"{size:,} actions" for size in SIZES})


def builds(folder: Path, actions: int) -> dict[str, float]:
    spec = write_spec(folder, actions)
    first, _, memory = run(folder, CODEGEN, "build", "specs")
    spec.write_text(spec.read_text().replace("maximum: 100", "maximum: 200", 1))
    diff, _, _ = run(folder, CODEGEN, "diff", "generated/bench/contract.json", "specs")
    return {"build": first, "build_memory": memory, "diff": diff}
