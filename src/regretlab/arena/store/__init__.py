"""Stored tournaments: the directory layout, the file formats, and cache invalidation."""
