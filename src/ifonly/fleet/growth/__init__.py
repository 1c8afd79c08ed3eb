"""From what a source delivers to machines, verdicts, cases and incidents.

All of it depends only on the rows that a machine has, and not on how they came. So a study that is
fed day by day equals one made at once, and a late or corrected row needs no code of its own.
"""
