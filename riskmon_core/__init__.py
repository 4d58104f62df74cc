"""What `monitors` and `robustness` share: tables, roles, input errors and executors."""
