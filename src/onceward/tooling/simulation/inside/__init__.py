"""What runs in a simulated process: the product, a program that uses it, and the system beneath both."""
