"""Measures the check by planting faults in a copy of the package and seeing which it catches."""
