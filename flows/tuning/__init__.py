"""`recfunnel tune`: a search for better settings, judged on the held-out slice."""
