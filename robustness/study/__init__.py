"""The model and the tables under study, and what the model says about altered rows."""

from robustness.study.data import Sample, StudyData

__all__ = ["Sample", "StudyData"]
