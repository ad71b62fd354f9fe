"""Turns decoded rows into typed, validated columns."""
