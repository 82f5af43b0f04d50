"""Steps that attach other definitions to a case, or multiply it into variants. Each registers itself."""
