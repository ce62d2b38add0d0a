"""Sharing work among cores and ranks, and showing its progress."""
