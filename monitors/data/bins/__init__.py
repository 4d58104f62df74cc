"""Each tested column, cut once into cells from which every check builds its buckets."""
