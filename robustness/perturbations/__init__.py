"""Ways to draw a row's neighbours."""

from robustness.perturbations.base import Draws, Perturbation
from robustness.perturbations.drift import DirectionalDrift
from robustness.perturbations.noise import LocalGaussianNoise
from robustness.perturbations.top_k import TopKFeatures

__all__ = ["DirectionalDrift", "Draws", "LocalGaussianNoise", "Perturbation", "TopKFeatures"]
