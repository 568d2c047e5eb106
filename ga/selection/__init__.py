"""Parent selection, fitness scaling, mating schemes and survivor selection."""
