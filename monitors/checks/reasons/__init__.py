"""Does the model bear out the reasons that declined applicants were given?"""

from monitors.checks.check import Check
from monitors.checks.reasons.claims import CHECK as NAME
from monitors.checks.reasons.claims import CONCERNS, CRITERIA, claims
from monitors.checks.reasons.counts import count_reasons
from monitors.checks.reasons.result import ReasonsResult, summarise

CHECK = Check(
    name=NAME,
    title="Logged reasons",
    criteria=CRITERIA,
    concerns=CONCERNS,
    counts=(count_reasons,),
    claims=claims,
    result_type=ReasonsResult,
    summarise=summarise,
    is_needed=lambda overview: bool(overview.params.reason_columns),
    is_optional=True,
)
