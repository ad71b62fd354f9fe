"""Sends alerts to webhooks and through Apprise, for users without Alertmanager."""
