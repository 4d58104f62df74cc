"""The monitor's robustness test, and the audits of the explanations."""

from monitors.counting.overview import Overview
from monitors.findings.evidence import Section, not_assessed
from monitors.inputs.dataset import Inputs
from monitors.progress import Progress
from robustness.executors import Executor


def assess_explanations(
    model: object, inputs: Inputs, overview: Overview, executor: Executor, progress: Progress
) -> Section:
    """`model` is a path or a fitted object."""
    return Section({}, [not_assessed("robustness", overview.sample.rows, "this is not built yet")])
