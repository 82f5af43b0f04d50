"""Measuring the judge against calls whose right grades are known."""
