"""The worker process that runs long calls for Slicer, whose Python threads do not run while Qt is idle."""
