"""The verbs that move between documents and look into them."""
