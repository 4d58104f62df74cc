"""Both tables as the checks see them: outcomes, groups, days, bins and the sampling design."""
