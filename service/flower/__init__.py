"""The same rounds, carried by Flower. It needs the `flower` extra."""
