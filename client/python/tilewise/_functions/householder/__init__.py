"""The QR factorization, products with its Q, and least squares."""
