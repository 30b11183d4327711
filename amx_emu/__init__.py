"""The place for Apple AMX and Intel AMX. Neither is emulated yet, so this package exports nothing."""
