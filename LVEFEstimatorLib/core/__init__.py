"""The types that every layer shares: clips, structures, mask sequences, findings and provenance."""
