"""`python -m monitors.result` rewrites the files in schemas/json."""

import json
from pathlib import Path

from monitors.result.json_schemas import json_schemas
from riskmon_core.files import write_atomically

for name, schema in json_schemas().items():
    text = json.dumps(schema, indent=1, ensure_ascii=False) + "\n"
    write_atomically(Path(__file__).parents[2] / "schemas" / "json" / name, text.encode())
