"""woodqc against its peers, and through each interface. docs/speed.md has the method and the figures."""
