"""Search spaces: bit strings, integers, categories, reals, permutations and mixtures of them."""
