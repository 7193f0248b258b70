"""Files in, recordings out: public cohorts, device exports and the cached corpus."""
