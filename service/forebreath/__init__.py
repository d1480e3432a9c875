"""Breathing-motion prediction for MRI-guided robots."""
