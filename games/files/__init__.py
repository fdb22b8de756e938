"""Readers and writers of games: .nfg, NumPy files, tables, arrays and other libraries' objects."""
