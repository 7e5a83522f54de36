"""Readers of other frameworks' models. Nothing else imports them until they are asked for."""
