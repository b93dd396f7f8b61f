"""The Docker sandbox, and the engine, images and containers that it is made of."""
