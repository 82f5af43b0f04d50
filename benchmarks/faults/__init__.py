"""Faults planted in the demo's receptionist, one at a time, and one suite that must find them all."""
