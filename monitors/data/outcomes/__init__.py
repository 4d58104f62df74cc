"""What the model said and what happened: classes, scores, grades and mature labels."""
