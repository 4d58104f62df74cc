"""What a result says of the columns that a draft took for no predictors."""

import json
from collections.abc import Iterator

from monitors.findings.evidence import Note, not_assessed
from monitors.modelop.job import Job
from monitors.result_types.run import Question
from riskmon_core.names import fold
from riskmon_core.set_aside import SetAside


def set_aside_notes(job: Job, n_rows: int) -> Iterator[Note]:
    """A guess that may hide a predictor's drift must not lead to a pass."""
    for name, guess in _open_guesses(job).items():
        if guess.is_doubtful:
            reason = (
                f"{name} was taken for no predictor, because {guess.reason}. Confirm that with "
                "ignore, or list it under predictors"
            )
            yield not_assessed("stability", n_rows, reason, name, "psi")


def set_aside_questions(job: Job) -> list[Question]:
    if not (guesses := _open_guesses(job)):
        return []
    listed = "; ".join(f"{name} ({guess.reason})" for name, guess in guesses.items())
    text = (
        f"Does the model read none of these columns? They were not tested: {listed}. If it reads "
        "one, list its inputs under predictors."
    )
    names = json.dumps(list(guesses), ensure_ascii=False)
    return [Question(parameter="ignore", text=text, line=f"ignore: {names}")]


def _open_guesses(job: Job) -> dict[str, SetAside]:
    """A parameter that names a column says what it is for."""
    named = [*job.params.segments, *job.params.probability_columns_of_groups()]
    for parameter, value in job.params:
        if value and parameter.endswith(("_column", "_columns")):
            named += [value] if isinstance(value, str) else value
    folded = set(map(fold, named))
    return {name: g for name, g in (job.set_aside or {}).items() if fold(name) not in folded}
