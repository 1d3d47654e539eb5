"""From readings to a posterior."""
