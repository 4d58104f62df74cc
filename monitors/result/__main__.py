"""`python -m monitors.result` rewrites the files in schemas/json."""

import json
from pathlib import Path

from monitors.result.json_schemas import json_schemas
from riskmon_core.files import write_atomically


def laid_out(part: object, depth: int = 2) -> str:
    """A line for each definition and property. Indenting them would add half to the size."""
    if not (depth and part and isinstance(part, dict)):
        return json.dumps(part, ensure_ascii=False, separators=(",", ":"))
    lines = (f"{json.dumps(key)}:{laid_out(value, depth - 1)}" for key, value in part.items())
    return "{\n" + ",\n".join(lines) + "\n}"


for name, schema in json_schemas().items():
    text = laid_out(schema) + "\n"
    write_atomically(Path(__file__).parents[2] / "schemas" / "json" / name, text.encode())
