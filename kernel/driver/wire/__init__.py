"""The JSON shapes that cross the driver's boundary. `specs/schemas/` is generated from them."""
