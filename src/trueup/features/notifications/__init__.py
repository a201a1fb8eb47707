"""Notifications by e-mail, chat, pager and webhook, through an outbox."""
