"""A version's report: figures measured once, during training, and a page that is drawn from them."""
