"""A simulated scanner: radial k-space of a breathing phantom, in closed form, sent or saved as MRD."""
