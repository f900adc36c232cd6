"""Image analysis that needs no network: the sector, panes, the ECG and discontinuities."""
