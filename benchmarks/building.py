"""`codegen build`: a build, a diff after one edit, and a model generator for scale."""

import shutil
import sys
from pathlib import Path

from .process import run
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
    first, _, memory = run(folder, CODEGEN, "build", "specs")
    spec.write_text(spec.read_text().replace("maximum: 100", "maximum: 200", 1))
    diff, _, _ = run(folder, CODEGEN, "diff", "generated/bench/contract.json", "specs")
    models, _, _ = run(folder, sys.executable, "-c", _MODELS_ALONE)
    shutil.rmtree(folder)
    return {"build": first, "build_memory": memory, "diff": diff, "models_alone": models}
