"""Alert rules, and delivery through Apprise and MQTT."""
