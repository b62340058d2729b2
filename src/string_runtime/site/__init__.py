"""One folder of SFMD, published for browsers and for agents."""
