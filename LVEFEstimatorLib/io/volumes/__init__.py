"""Reading NRRD, NIfTI and MetaImage volumes whose slices are frames."""
