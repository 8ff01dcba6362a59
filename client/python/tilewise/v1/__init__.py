"""Message classes generated from proto/tilewise/v1."""
