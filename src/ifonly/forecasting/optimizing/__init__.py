"""The plan that earns most: objectives, rules, the search, and a budget that series share."""
