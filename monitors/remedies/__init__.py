"""What would fix a model: a recalibration, a refit, or a less discriminatory alternative."""
