"""What the sections of a report are drawn with: charts, scales and wording."""
