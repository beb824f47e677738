import pytest

from agent.secrets.credentials import in_variables
from agent.secrets.scrubber import Scrubber


def masked(text, **variables):
    return Scrubber(in_variables(variables.items())).text(text)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("JIRA_TOKEN", "made-up-words"),
        ("jira_token", "hunter2"),
        ("PGPASSWORD", "correct horse battery"),
        ("MYSQL_PWD", "SwordFish"),
        ("DB_PASS", "83920174"),
        ("githubPat", "ghp_abcdef"),
        ("API_KEY_2", "sk-abcdef"),
        ("AWS_SECRET_ACCESS_KEY", "/k9Xy/7MDENG/bPxRfiCYzEXAMPLEKEY"),
        ("APPKEY", "a1b2c3d4"),
        ("STRIPE_KEY", "sk_live_abcdefghij"),
        ("SECRET_KEY_BASE", "0a1b2c3d4e"),
        ("JIRA_TOKEN_PROD", "made-up-123"),
        ("API_KEYS", "abc123,def456"),
        ("SSH_KEY", "-----BEGIN KEY-----\nb3BlbnNzaC1rZXktdjEAAAAA\n-----END KEY-----"),
        ("ODD_TOKEN", "not-utf8-\udcff"),
    ],
)
def test_a_variable_that_is_named_as_a_secret_is_masked(name, value):
    assert masked(f"<{value}>", **{name: value}) == "<[secret]>"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("MAX_TOKENS", "4096"),
        ("BOT_DAILY_TOKENS", "20000000"),
        ("MAX_TOKEN", "128000"),
        ("FIRST_TOKEN_TIMEOUT", "120.000"),
        ("TOKENIZERS_PARALLELISM", "false"),
        ("POSTGRES_PASSWORD", "postgres"),
        ("OPENAI_API_KEY", "EMPTY"),
        ("SSH_AUTH_SOCK", "/tmp/ssh-XXa1B2c3/agent.4242"),
        ("PWD", "/srv/bot2"),
        ("OLDPWD", "/Users/Ada/Bots"),
        ("GOOGLE_APPLICATION_CREDENTIALS", "/etc/google/account-1.json"),
        ("TLS_PRIVATE_KEY", __file__),
        ("TOKEN_URL", "https://login.example.com/oauth2/token"),
        ("AUTH_USER", "ada.lovelace@example.com"),
        ("GIT_AUTHOR_DATE", "2027-01-02T12:00"),
        ("JIRA_PROJECT_KEY", "PLATFORM"),
        ("SORT_KEY", "created_at"),
        ("EMAIL_SIGNATURE", "Best wishes, Ada"),
        ("MONKEY", "capuchin"),
        ("PROXY_BYPASS", "intranet.example.com"),
        ("SSH_PUBLIC_KEY", "AAAAC3NzaC1lZDI1NTE5AAAAIOMq"),
        ("GIT_COMMIT", "d94ef37a1b2c3d4e5f6a1b2c3d4e5f6a1b2c3d4e"),
        ("REPOSITORY", "ssh://git@example.com/bot"),
    ],
)
def test_other_variables_leave_text_alone(name, value):
    assert masked(f"<{value}>", **{name: value}) == f"<{value}>"


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        ("postgres://app:p%40ss-1@db/shop", "postgres://app:[secret]@db/shop"),
        ("postgres://app:postgres@db/postgres", "postgres://[secret]@db/postgres"),
        ("https://a1b2c3d4e5f6a1b2c3d4e5f6@example.com/1", "https://[secret]@example.com/1"),
        (
            "https://example.com/?team=kitchen&apiKey=abc-def",
            "https://example.com/?team=kitchen&apiKey=[secret]",
        ),
        ("Server=db;Password=hunter2;Pooling=true", "Server=db;Password=[secret];Pooling=true"),
        (
            '{"project": "shop-1234", "private_key": "a\\nb-cdef"}',
            '{"project": "shop-1234", "private_key": "[secret]"}',
        ),
    ],
)
def test_a_secret_within_a_value_is_masked_and_the_rest_is_not(value, shown):
    assert masked(value, SERVICE=value) == shown


def test_the_key_in_a_webhooks_address_is_masked():
    url = "https://hooks.example.com/T01/a1b2c3d4e5f6a1b2c3d4e5f6"
    assert masked(url, SLACK_WEBHOOK_URL=url) == "https://hooks.example.com/T01/[secret]"


def test_a_secret_is_masked_as_a_python_error_quotes_it():
    secret = "it's\\a\"secret"
    assert masked(str(KeyError(secret)), A_TOKEN=secret) == "'[secret]'"
