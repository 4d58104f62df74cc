"""Path-dependent TreeSHAP."""

from robustness.explainers.tree_shap.explainer import TreeSHAP

__all__ = ["TreeSHAP"]
