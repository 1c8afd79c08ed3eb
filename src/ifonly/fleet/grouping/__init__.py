"""Fault modes: each case's pattern of departure from normal, and the groups that share one.

A pattern is stored with its case. Groups are worked out from the patterns whenever they are asked
for, so they depend on the cases and on the experts' names alone, and not on how the study grew.
"""
