"""Robustness studies from a config: deterministic, resumable and parallel."""

from robustness.experiments.base import Experiment, Run
from robustness.experiments.baseline import BaselineExperiment
from robustness.experiments.config import ExperimentConfig
from robustness.experiments.runner import run_experiment

__all__ = ["BaselineExperiment", "Experiment", "ExperimentConfig", "Run", "run_experiment"]
