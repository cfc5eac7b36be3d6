"""The energy of the default model: a kernel over outcomes that curves have adapted."""
