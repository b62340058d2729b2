"""GraphQL schemas as apps."""
