"""Reviewing a results directory case by case."""
