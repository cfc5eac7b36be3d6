"""From the energies of some queries to their answers, with the corrections that bear on them."""
