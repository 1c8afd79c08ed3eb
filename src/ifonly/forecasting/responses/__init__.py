"""How controls act on a target, and how that is learnt. None of this needs torch."""
