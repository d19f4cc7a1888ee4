"""Confidence intervals that include bias, for kinds of model without a variance formula.

`fitting.fit_interval` fits a flexible Bayesian pilot model beside the kind's own, and returns an
`interval.RiskInterval`, which is all that prediction needs.
"""
