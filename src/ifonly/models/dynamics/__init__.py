"""How the channels of a plant drive each other, learnt from its normal running."""
