"""Workers on real Flower nodes: who is there, and who trains which device."""
