"""Re-implementations of the published predictors.

Each is a `Method`: a rule that takes one evenly sampled stream and forecasts whole steps ahead. A `Lane` fits one
real stream to that rule, and `Published` chooses among the lanes and speaks the engine's protocol.
"""
