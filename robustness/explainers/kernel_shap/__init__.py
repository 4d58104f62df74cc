"""KernelSHAP: coalitions, and the ways to get each one's mean output."""

from robustness.explainers.kernel_shap.explainer import KernelSHAP

__all__ = ["KernelSHAP"]
