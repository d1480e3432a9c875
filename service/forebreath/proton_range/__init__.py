"""Proton range verification from neutron and prompt-gamma profiles."""
