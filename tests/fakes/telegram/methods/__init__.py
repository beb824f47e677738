"""The Bot API's methods, with the real server's checks and error texts.

A function named in camelCase is the method of that name. It takes the server and a request's parameters.
"""

import re

from . import chats, editing, ephemeral, files, guests, presses, profile, receiving, sending

METHODS = {
    name: function
    for module in (chats, editing, ephemeral, files, guests, presses, profile, receiving, sending)
    for name, function in vars(module).items()
    if re.fullmatch(r"[a-z]+([A-Z][a-z]+)+", name)
}
