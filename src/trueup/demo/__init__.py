"""Sample estates and the tour through them."""
