"""`watch`: following cameras, keeping their events and sending alerts."""
