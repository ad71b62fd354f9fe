"""A champion against its challenger: their outcomes paired by id, and the differences."""
