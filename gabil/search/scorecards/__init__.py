"""The search for a scorecard: a sparse generalized linear model whose terms are rules.

A *term* is a conjunction of conditions with a coefficient (its points). It adds to one *output*,
a raw prediction on the scale of the loss's link. A *constant* term adds its coefficient, and a
*linear* term adds its coefficient times a clipped numeric feature. Terms that differ only in their
output share one *rule*, which is printed once. The *cost* of a scorecard, in nats, is its loss,
plus a prior on the coefficients, plus a complexity penalty for each condition.

The modules, in reading order:

learner
    The whole pipeline, from a dataset to a front of scorecards.
genome, space
    The layout of a term in a genome, and the search space for `ga.minimize`.
searcher, backfitting
    The local search, which alternates proposal and selection: with many classes, for one at a time.
proposals, splits, pair_screening
    Candidate terms, from histograms of the gradient and Hessian as in gradient boosting.
selection, stepwise, rewriting
    Subset selection among the current and candidate terms.
objective, terms, numeric_features
    The design matrix, and Newton's method for its coefficients.
finishing
    From the best genome to printable scorecards with disjoint bins and round points.
required_columns
    Terms for the columns that must be read.
refitting
    New points for the conditions of a given scorecard.
loss_choice
    The choice between an additive and a multiplicative scorecard.
tuning, loss_settings
    The tuned constants, and the settings for each loss.
"""
