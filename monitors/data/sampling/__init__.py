"""How rows count: weights, repeated accounts, scopes and bounded draws."""
