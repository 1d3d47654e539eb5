"""What every layer shares: errors, budgets, the calendar, text and compiling."""
