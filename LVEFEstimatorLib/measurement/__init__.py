"""Computing landmarks, volumes, beats, the EF and plausibility findings from masks and overrides."""
