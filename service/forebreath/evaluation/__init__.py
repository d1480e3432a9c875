"""Scenarios, metrics and reports that compare predictors."""
