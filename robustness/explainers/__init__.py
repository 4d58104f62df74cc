"""Explainers that take whole batches of rows and of their neighbours."""

from robustness.explainers.base import Attributions, Explainer
from robustness.explainers.kernel_shap import KernelSHAP
from robustness.explainers.tabular_lime import TabularLIME
from robustness.explainers.tree_shap import TreeSHAP

__all__ = ["Attributions", "Explainer", "KernelSHAP", "TabularLIME", "TreeSHAP"]
