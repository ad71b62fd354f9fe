"""Seeded measurements of the product beside what a user would write instead."""
