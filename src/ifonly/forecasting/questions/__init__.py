"""Each question that a simulator is asked, with its result. None needs torch."""
