"""GraphQL, on graphql-core: what a schema says of a field, and the document that is sent."""
