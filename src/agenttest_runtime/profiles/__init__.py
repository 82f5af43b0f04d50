"""Test profiles: importing them, and filling tests from them."""
