"""Running a model: its card and predictors, localization, segmentation, view classification and quality metrics."""
