"""One search: its problem, its candidates, their repair and the gate that ranks them."""
