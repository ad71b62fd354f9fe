"""Pure mathematics: counts, histograms, rates, intervals and the spike test."""
