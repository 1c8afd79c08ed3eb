"""The audit of a scikit-learn estimator, refitted fold by fold to predict a column."""
