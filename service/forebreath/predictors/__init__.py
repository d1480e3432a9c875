"""The default predictor and the published ones, behind one small protocol."""
