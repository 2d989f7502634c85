"""Write report.schema.json from the record's types: python docs/record_schema.py."""

import json
from pathlib import Path

from reportgen.record.storage import schema

if __name__ == "__main__":
    text = json.dumps(schema(), indent=1, ensure_ascii=False)
    Path(__file__).with_name("report.schema.json").write_text(text + "\n", encoding="utf-8")
