"""From summaries to sections of the result, each with the evidence for its findings."""
