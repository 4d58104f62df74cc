"""Performance that the labels have yet to show, if outcomes follow the features as before."""
