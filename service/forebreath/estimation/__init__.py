"""The maths: motion model, filter kernels, fusion, EM and the learned corrector."""
