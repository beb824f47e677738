"""The methods by which a bot gets its updates."""

import re
from urllib.parse import urlsplit

from ..refusal import Refusal


async def getUpdates(telegram, params):
    if telegram.updates.webhook_url:
        raise Refusal(
            "can't use getUpdates method while webhook is active; "
            "use deleteWebhook to delete the webhook first",
            409,
        )
    telegram.updates.allowed = params.get("allowed_updates", telegram.updates.allowed)
    return await telegram.updates.poll(
        params.get("offset", 0), params.get("limit", 100), params.get("timeout", 0)
    )


async def setWebhook(telegram, params):
    url, secret = params.get("url", ""), params.get("secret_token")
    target = url and _target(telegram, url)
    if secret and not re.fullmatch(r"[A-Za-z0-9_-]{1,256}", secret):
        raise Refusal("secret token contains unallowed characters")
    telegram.updates.allowed = params.get("allowed_updates", telegram.updates.allowed)
    connections = min(max(params.get("max_connections", 40), 1), 100)
    await telegram.updates.set_webhook(url, target, secret, connections, params.get("drop_pending_updates"))
    return True


async def deleteWebhook(telegram, params):
    await telegram.updates.set_webhook(drop_pending=params.get("drop_pending_updates"))
    return True


def getWebhookInfo(telegram, params):
    updates = telegram.updates
    info = {"url": updates.webhook_url, "has_custom_certificate": False, **updates.last_error}
    info["pending_update_count"] = len(updates.pending)
    return info | ({"allowed_updates": updates.allowed} if updates.allowed else {})


def _target(telegram, url):
    """Where a webhook's updates go, if anywhere. Nothing leaves loopback."""
    parts = urlsplit(url)
    if telegram.strict_webhook and not telegram.local_folder:
        if parts.scheme != "https":
            raise Refusal("bad webhook: An HTTPS URL must be provided for webhook")
        if parts.port not in (None, 80, 88, 443, 8443):
            raise Refusal("bad webhook: Webhook can be set up only on ports 80, 88, 443 or 8443")
        if not telegram.webhook_proxy:
            return None
        url = telegram.webhook_proxy + parts._replace(scheme="", netloc="").geturl()
    if urlsplit(url).hostname not in ("127.0.0.1", "::1", "localhost"):
        raise Refusal("bad webhook: this server delivers to loopback only")
    return url
