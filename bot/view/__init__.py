"""What people see. Pure: nothing here does I/O."""
