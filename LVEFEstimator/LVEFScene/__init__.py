"""Everything in the MRML scene. No Qt."""
