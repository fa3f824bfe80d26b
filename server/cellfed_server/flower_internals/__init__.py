"""All that the station takes from Flower's internal modules. A new Flower may need changes only here."""
