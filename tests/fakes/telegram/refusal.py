"""The Bot API's error replies."""

PREFIXES = {400: "Bad Request: ", 403: "Forbidden: ", 409: "Conflict: ", 429: "Too Many Requests: "}
# The server hides its own 5xx and 429 in this 400 of getFile.
FILE_UNAVAILABLE = "wrong file_id or the file is temporarily unavailable"
IMMEDIATELY_DELETED = "Internal Server Error: sent message was immediately deleted and can't be returned"
STALE_QUERY = "query is too old and response timeout expired or query ID is invalid"


class Refusal(Exception):
    """An error reply. The description gets the prefix that the real server gives its code."""

    def __init__(self, description, code=400, **parameters):
        self.code = code
        self.description = PREFIXES.get(code, "") + description
        self.parameters = parameters
        super().__init__(self.description)

    @classmethod
    def flood(cls, seconds):
        return cls(f"retry after {seconds}", 429, retry_after=seconds)

    def json(self):
        body = {"ok": False, "error_code": self.code, "description": self.description}
        return body | {"parameters": self.parameters} if self.parameters else body
