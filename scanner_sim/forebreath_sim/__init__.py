"""Waveforms, simulated scanners and a simulated robot."""
