"""Running the analysis of a clip or a cohort: tasks, the planner and the executors."""
