"""Decoding files and directories into clips or masks, one module for each format.

Pixels are inspected only to decode them, to record the colour that grey frames lose, and to reject what is no clip.
"""
