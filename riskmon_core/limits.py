"""Bounds on input. Each is far above real use, and keeps a mistake from taking the machine."""

MAX_COLUMNS = 10_000
MAX_GROUPS = 100
MAX_GROUP_PROBABILITIES = 12
MAX_CONTROL_COLUMNS = 20
MAX_SEGMENTS = 100
MAX_PROTECTED_CLASSES = 20
MAX_GRADES = 100
MAX_CLASSES = 200
MAX_DAYS = 4_000
MAX_PERIODS = 400
MAX_BUCKETS = 1_000
MAX_WORD_CODES = 30
# A job can hold a model file inline; YAML is typed by people, and far slower to parse.
MAX_JSON_BYTES = 256 << 20
MAX_YAML_BYTES = 1 << 20
MAX_NESTING = 64
MAX_DOCUMENT_VALUES = 5_000_000
MAX_YAML_VALUES = 200_000
