"""A protected class that the model reads."""

from collections.abc import Iterator

from monitors.checks.check import Counted
from monitors.data.model_probe import probe_model
from monitors.findings.evidence import Claim, Evidence, Impact, Note
from monitors.stats.intervals import Share

MEASURE = "protected_effect_share"


def protected_effects(counted: Counted) -> Iterator[Claim]:
    for effect in counted.of(probe_model).effects:
        name, n = effect.name, effect.n_rows
        if not effect.n_scores_changed:
            message = f"The model is given {name}, but changing it changed none of {n:,} scores."
            yield Note("bias", name, MEASURE, "pass", n, message)
            continue
        statement = (
            f"The model reads {name}: changing it alone changes the score of "
            f"{effect.n_scores_changed:,}"
        )
        if effect.n_decisions_changed is not None:
            statement += f" and the decision of {effect.n_decisions_changed:,}"
        statement += (
            f" of {n:,} rows{' drawn from the sample' * (n < counted.overview.sample.rows)}"
        )
        changed = (effect.n_decisions_changed or 0) * counted.overview.sample.rows / n
        impact = Impact(changed, f"decisions change when {name} alone is changed", "decisions")
        share = Share(effect.n_scores_changed, n).estimate()
        yield Evidence("bias", name, MEASURE, *share, n, statement, impact=impact)
