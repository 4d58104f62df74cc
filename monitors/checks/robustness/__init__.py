"""Can the model's explanations be trusted?"""

from monitors.checks.check import Check
from monitors.checks.robustness.claims import claims
from monitors.checks.robustness.concerns import CONCERNS
from monitors.checks.robustness.limits import CRITERIA
from monitors.checks.robustness.result import RobustnessResult, summarise
from monitors.checks.robustness.study import run_study

CHECK = Check(
    name="robustness",
    title="Explanations",
    criteria=CRITERIA,
    concerns=CONCERNS,
    study=run_study,
    claims=claims,
    result_type=RobustnessResult,
    summarise=summarise,
    is_needed=lambda overview: overview.has_model,
)
