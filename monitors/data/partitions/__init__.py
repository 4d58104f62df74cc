"""The ways to divide the rows: protected groups, segments and control categories."""
