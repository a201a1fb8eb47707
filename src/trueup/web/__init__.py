"""The pages and the REST API: thin faces over `app`."""
