"""The Flower side of the radio. Nothing else in this package imports Flower."""
