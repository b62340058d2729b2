"""OpenAPI descriptions, 2.0 to 3.2, as apps."""
